import { escapeMessage } from '../model/escape.ts';
import { hasKind, messageOf } from '../model/ferry-error.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, timedOut: 3, interrupted: 130 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

/** Lines hold names and causes from elsewhere, which must neither break a line nor drive the terminal. */
export function print(...lines: string[]): void {
  for (const line of lines) console.log(escapeMessage(line));
}

export function printJson(value: object): void {
  console.log(JSON.stringify(value, undefined, 2));
}

export function printWarnings(...messages: string[]): void {
  for (const message of messages) console.error(`Warning: ${escapeMessage(message)}`);
}

/** Shows an error, or each of an `AggregateError`'s, and returns the exit code that it earns. */
export function printError(error: unknown): ExitCode {
  const errors: unknown[] = error instanceof AggregateError ? error.errors : [error];
  for (const each of errors) console.error(`Error: ${escapeMessage(messageOf(each))}`);
  return errors.every((each) => hasKind(each, 'usage')) ? EXIT.usage : EXIT.failed;
}

/** A command as the operator would type it. */
export function commandLine(words: string): string {
  return `${process.env.FERRY_COMMAND ?? 'ferry'} ${words}`;
}

/** Acts on each item, reports each refusal and goes on. A wrong call counts as one only if nothing else was done. */
export async function forEach<Item>(items: readonly Item[], act: (item: Item) => Promise<void>): Promise<ExitCode> {
  const codes: ExitCode[] = [];
  for (const item of items) codes.push(await act(item).then(() => EXIT.done, printError));
  if (codes.every((code) => code === EXIT.done)) return EXIT.done;
  return codes.every((code) => code === EXIT.usage) ? EXIT.usage : EXIT.failed;
}
