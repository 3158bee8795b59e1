import { FerryError } from '../model/ferry-error.ts';
import { KIB } from '../model/units.ts';

/** Turns a key's text, which is trimmed and not empty, into its value, or throws what is wrong and the remedy. */
export type Parse<Value> = (text: string) => Value;

export function mistake(message: string): FerryError {
  return new FerryError('usage', message);
}

/** Throws all of a file's mistakes at once, if it has any. */
export function refuseMistakes(messages: readonly string[]): void {
  if (messages.length > 0) throw new AggregateError(messages.map(mistake), messages.join('; '));
}

export const text: Parse<string> = (value) => {
  if (/^["'“‘].*["'”’]$/s.test(value)) throw mistake('quotes would become part of the value; remove them');
  return value;
};

/** A login or secret. Its messages never show the value. */
export function credential(environment: NodeJS.ProcessEnv, value: string): string {
  return value.replace(/\$\{env:([^}]*)\}/g, (_, name: string) => {
    const found = environment[name];
    if (found === undefined) throw mistake(`the environment variable ${name} is not set`);
    return found;
  });
}

export function choice<const Choice extends string>(...choices: Choice[]): Parse<Choice> {
  return (value) => {
    const found = choices.find((candidate) => candidate.toLowerCase() === value.toLowerCase());
    if (found === undefined) throw mistake(`${JSON.stringify(value)} is not a choice; use ${choices.join(', ')}`);
    return found;
  };
}

export const flag: Parse<boolean> = (value) => choice('true', 'false')(value) === 'true';

export function integer(least: number): Parse<number> {
  return (value) => {
    const number = /^\d+$/.test(value) ? Number(value) : NaN;
    if (Number.isSafeInteger(number) && number >= least) return number;
    throw mistake(`${JSON.stringify(value)} is not a whole number of ${least} or more, in digits alone`);
  };
}

export function size(leastBytes: number): Parse<number> {
  return (value) => {
    const [, digits, unit = ''] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(?:i?b)?|b)?$/i.exec(value) ?? [];
    const bytes = Math.floor(Number(digits) * KIB ** ['', 'k', 'm', 'g', 't'].indexOf(unit.toLowerCase()));
    if (!Number.isSafeInteger(bytes)) {
      throw mistake(`${JSON.stringify(value)} is not a size; write bytes, or a form such as 500k, 50m or 2g`);
    }
    if (bytes < leastBytes) throw mistake(`${value} is too small; the least is ${leastBytes} bytes`);
    return bytes;
  };
}

const YEAR_5000_SECONDS = 95_617_584_000;

export const unixSeconds: Parse<number> = (value) => {
  if (!/^\d+$/.test(value))
    throw mistake(`${JSON.stringify(value)} is not a Unix time; \`date -d DATE +%s\` gives one`);
  if (Number(value) > YEAR_5000_SECONDS) throw mistake(`${value} looks like milliseconds; give seconds`);
  return Number(value);
};

export const jobName: Parse<string> = (value) => {
  if (/^[a-z0-9][\w-]{2,127}$/i.test(value)) return value;
  throw mistake(`${JSON.stringify(value)} is not a job name; use 3 to 63 of a-z 0-9 - _, not starting with - or _`);
};
