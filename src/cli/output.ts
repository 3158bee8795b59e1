// Prints lines, and turns errors into exit codes. A line may hold names and causes that came from a store, so control
// characters are escaped: they could break the line or drive the terminal.

import { escapeMessage } from '../model/escape.ts';
import { messageOf } from '../model/ferry-error.ts';
import { errorsIn, isUsageError, type Messages } from '../output/commands/messages.ts';

export const EXIT = { done: 0, failed: 1, usage: 2, timedOut: 3, interrupted: 130 } as const;
export type ExitCode = (typeof EXIT)[keyof typeof EXIT];

export function print(...lines: string[]): void {
  for (const line of lines) console.log(escapeMessage(line));
}

/** The first row has the titles. */
export function printTable(rows: readonly (readonly string[])[]): void {
  const widths = (rows[0] ?? []).map((_, column) =>
    rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), 0),
  );
  for (const row of rows) {
    const cells = row.map((cell, column) => cell.padEnd(widths[column] ?? 0));
    print(cells.join('  ').trimEnd());
  }
}

/** For output of any length, which must be escaped already. It waits for a slow reader, and returns false once there is none. */
export function printInBulk(lines: readonly string[]): Promise<boolean> {
  return new Promise((resolve) =>
    process.stdout.write(lines.map((line) => `${line}\n`).join(''), (error) => resolve(!error)),
  );
}

export function printJson(value: object): void {
  console.log(JSON.stringify(value, undefined, 2));
}

export function printWarnings(...messages: string[]): void {
  for (const message of messages) console.error(`Warning: ${escapeMessage(message)}`);
}

/** Prints an error, or each error of an `AggregateError`, and returns the exit code for it. */
export function printError(error: unknown): ExitCode {
  for (const each of errorsIn(error)) console.error(`Error: ${escapeMessage(messageOf(each))}`);
  return isUsageError(error) ? EXIT.usage : EXIT.failed;
}

export function printMessages({ output, warnings, errors }: Messages): ExitCode {
  print(...output);
  printWarnings(...warnings);
  for (const error of errors) printError(error);
  return errors.length === 0 ? EXIT.done : EXIT.failed;
}

/** Runs `action` for each item in turn. If it throws, the error is printed and the next item follows. */
export async function forEachItem<Item>(
  items: readonly Item[],
  action: (item: Item) => Promise<ExitCode>,
): Promise<ExitCode> {
  const codes: ExitCode[] = [];
  for (const item of items) codes.push(await action(item).catch(printError));
  return combinedExitCode(codes);
}

/** The code for a wrong call promises that nothing was changed, so it is returned only if every item has it. */
export function combinedExitCode(codes: readonly ExitCode[]): ExitCode {
  if (codes.every((code) => code === EXIT.done)) return EXIT.done;
  return codes.every((code) => code === EXIT.usage) ? EXIT.usage : EXIT.failed;
}
