// The parsers for the values of keys.

import { posix } from 'node:path';
import type { DailySpan } from '../model/daily-span.ts';
import { messageOf, usageError, type FerryError } from '../model/ferry-error.ts';
import type { Reserve } from '../model/pools.ts';
import { KIB } from '../model/units.ts';

/** Parses a key's text, which is trimmed and not empty. It throws an error that states the problem and the remedy. */
export interface Parse<Value> {
  (text: string): Value;
  /** Present if the key takes exactly one of these values. */
  readonly choices?: readonly string[];
}

/** Throws one error that holds all the mistakes, unless there are none. */
export function throwIfErrors(mistakes: readonly (string | FerryError)[]): void {
  const errors = mistakes.map((each) => (typeof each === 'string' ? usageError(each) : each));
  if (errors.length > 0) throw new AggregateError(errors, errors.map(messageOf).join('; '));
}

/** Drops the quotes around a value. If they might be part of the value, it throws instead. */
export function unquoted(value: string, mayBeMeant = false): string {
  const [, quote, inner] = /^(["'“‘])(.*)["'”’]$/s.exec(value) ?? [];
  if (quote === undefined || inner === undefined) return value;
  if (!mayBeMeant && !inner.includes(quote)) return inner.trim();
  throw usageError('quotes would become part of the value; remove them, or write one that is meant as \\u0022');
}

/** Replaces each `${env:NAME}` in a credential with that variable. Its errors never show the value. */
export function expandEnvironment(environment: NodeJS.ProcessEnv, value: string): string {
  return value.replace(/\$\{env:([^}]*)\}/g, (_, name: string) => {
    const found = environment[name];
    if (found === undefined) throw usageError(`the environment variable ${name} is not set`);
    return found;
  });
}

export function choice<const Choice extends string>(...choices: Choice[]): Parse<Choice> {
  const parse = (value: string): Choice => {
    const found = choices.find((candidate) => candidate.toLowerCase() === value.normalize('NFKC').toLowerCase());
    if (found === undefined) throw usageError(`${JSON.stringify(value)} is not a choice; use ${choices.join(', ')}`);
    return found;
  };
  return Object.assign(parse, { choices });
}

const trueOrFalse = choice('true', 'false');

export const flag: Parse<boolean> = Object.assign((value: string) => trueOrFalse(value) === 'true', {
  choices: trueOrFalse.choices,
});

export function integer(minimum: number): Parse<number> {
  return (value) => {
    const number = Number(/^\d+$/.exec(value.normalize('NFKC'))?.[0]);
    if (Number.isSafeInteger(number) && number >= minimum) return number;
    throw usageError(`${JSON.stringify(value)} is not a whole number of ${minimum} or more, in digits alone`);
  };
}

export const percentage: Parse<number> = (value) => {
  const number = Number(/^(\d+(?:\.\d+)?)\s*%?$/.exec(value.normalize('NFKC'))?.[1]);
  if (number <= 100) return number;
  throw usageError(`${JSON.stringify(value)} is not a percentage from 0 to 100`);
};

export function size(minimumBytes: number): Parse<number> {
  return (value) => {
    const [, digits, unit = ''] = /^(\d+(?:\.\d+)?)\s*(?:([kmgt])(?:i?b)?|b)?$/i.exec(value.normalize('NFKC')) ?? [];
    const bytes = Math.floor(Number(digits) * KIB ** ['', 'k', 'm', 'g', 't'].indexOf(unit.toLowerCase()));
    if (!Number.isSafeInteger(bytes)) {
      throw usageError(`${JSON.stringify(value)} is not a size; write bytes, or a form such as 500k, 50m or 2g`);
    }
    if (bytes < minimumBytes) throw usageError(`${value} is too small; the least is ${minimumBytes} bytes`);
    return bytes;
  };
}

const YEAR_5000_SECONDS = 95_617_584_000;

export const unixSeconds: Parse<number> = (typed) => {
  const value = typed.normalize('NFKC');
  if (!/^\d+$/.test(value))
    throw usageError(`${JSON.stringify(value)} is not a Unix time; \`date -d DATE +%s\` gives one`);
  if (Number(value) > YEAR_5000_SECONDS) throw usageError(`${value} looks like milliseconds; give seconds`);
  return Number(value);
};

export const jobName: Parse<string> = (value) => {
  if (/^[a-z0-9][\w-]{2,127}$/i.test(value)) return value;
  throw usageError(`${JSON.stringify(value)} is not a job name; use 3 to 63 of a-z 0-9 - _, not starting with - or _`);
};

export function listOf<Item>(parse: Parse<Item>): Parse<Item[]> {
  return (value) =>
    value
      .split(/[,，]/)
      .map((item) => item.trim())
      .filter((item) => item !== '')
      .map(parse);
}

/** Parses a limit. `off` gives null, which removes the limit, while an empty value only leaves the key unset. */
export function cap(parse: Parse<number>): Parse<number | null> {
  return (value) => {
    if (value.toLowerCase() === 'off') return null;
    if (Number.parseFloat(value) === 0)
      throw usageError('0 could mean no cap, or no work; write off, or pause the job');
    return parse(value);
  };
}

/** Parses bytes a second, or bits a second with a unit such as `Mbps`. The units of bits are powers of 1,000. */
export const bandwidth: Parse<number> = (value) => {
  const [, digits, unit = '', letter] =
    /^(\d+(?:\.\d+)?)\s*([kmg]?)(b)(?:ps|it\/s)$/i.exec(value.normalize('NFKC')) ?? [];
  if (digits === undefined) return size(1)(value.replace(/\s*\/s$/i, ''));
  if (letter === 'B' && value.normalize('NFKC').endsWith('ps'))
    throw usageError(`${value} could mean bits or bytes; write Mbps, or MB`);
  return Math.ceil((Number(digits) * 1000 ** ['', 'k', 'm', 'g'].indexOf(unit.toLowerCase())) / 8);
};

export const dailySpan: Parse<DailySpan> = (value) => {
  const times = value.normalize('NFKC').split(/\s*[-–~]\s*/);
  const [startSecond, endSecond] = times.map((time) => {
    const match = /^(?:([01]?\d|2[0-3]):([0-5]\d)|(24):(00))$/.exec(time);
    return match === null ? undefined : (Number(match[1] ?? match[3]) * 60 + Number(match[2] ?? match[4])) * 60;
  });
  if (times.length !== 2 || startSecond === undefined || endSecond === undefined) {
    throw usageError(`${JSON.stringify(value)} is not a window; write one such as 22:00-06:00`);
  }
  if (startSecond === endSecond) throw usageError('the window ends as it starts; for all hours, leave it empty');
  return { startSecond, endSecond };
};

/** Parses the name of a time zone, or an offset from UTC in whole hours. */
export const timeZone: Parse<string> = (value) => {
  const [, sign, hours] = /^(?:UTC|GMT)?([+-])(\d\d?)(?::?00)?$/i.exec(value.normalize('NFKC')) ?? [];
  if (/^(?!UTC|GMT)[a-z]{3}$/i.test(value))
    throw usageError(`${value} names several zones; write one such as Asia/Shanghai`);
  // The `Etc/GMT` zones of the time zone database have the opposite sign: UTC+8 is `Etc/GMT-8`.
  const name = hours === undefined ? value : `Etc/GMT${sign === '+' ? '-' : '+'}${Number(hours)}`;
  try {
    return new Intl.DateTimeFormat('en', { timeZone: name }).resolvedOptions().timeZone;
  } catch {
    throw usageError(`${JSON.stringify(value)} is not a time zone; write one such as Asia/Shanghai or UTC+8`);
  }
};

export const reserve: Parse<Reserve> = (value) => {
  const percent = /^(\d\d?(?:\.\d+)?)\s*%$/.exec(value.normalize('NFKC'))?.[1];
  if (/^[1-9]\d?$/.test(value))
    throw usageError(`${value} would be bytes; write ${value}%, or a size such as ${value}g`);
  return percent === undefined ? { bytes: size(0)(value), percent: 0 } : { bytes: 0, percent: Number(percent) };
};

export const absoluteFolder: Parse<string> = (value) => {
  if (!value.startsWith('/')) throw usageError(`${JSON.stringify(value)} does not start with /; write the whole path`);
  return posix.join(value, '/');
};

/** Parses a word that is safe as a part of file names and host names. */
export const label: Parse<string> = (value) => {
  if (/^[a-z0-9][\w-]{0,63}$/i.test(value)) return value;
  throw usageError(`${JSON.stringify(value)} may hold only letters, digits, - and _`);
};
