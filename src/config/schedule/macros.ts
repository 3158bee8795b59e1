// Expands the date macros `${dateformat(…)}` and `${timestamp(…)}`, from the planned time of a run.

import type { DateTime, DateTimeUnit } from 'luxon';
import { usageError } from '../../model/ferry-error.ts';
import { luxon } from '../../util/lazy-libraries.ts';

const UNITS = ['second', 'minute', 'hour', 'day', 'week', 'month', 'year'] as const;
const USAGE = 'write ${dateformat(PATTERN[, OFFSET, UNIT])} or ${timestamp([OFFSET, UNIT])}';

type Field = [unit: DateTimeUnit | undefined, format: (time: DateTime, width: number) => string];

const padded = (number: number, width: number): string => String(number).padStart(width, '0');

/** Java's pattern letters, from the coarsest unit to the finest. */
const FIELDS: Readonly<Record<string, Field>> = {
  Z: [undefined, (time) => time.toFormat('ZZZ')],
  y: ['year', ({ year }, width) => padded(width === 2 ? year % 100 : year, width)],
  Y: ['year', ({ weekYear }, width) => padded(width === 2 ? weekYear % 100 : weekYear, width)],
  M: ['month', (time, width) => time.toFormat('M'.repeat(Math.min(width, 4)))],
  w: ['week', (time, width) => padded(time.weekNumber, width)],
  d: ['day', (time, width) => padded(time.day, width)],
  D: ['day', (time, width) => padded(time.ordinal, width)],
  E: ['day', (time, width) => time.toFormat(width < 4 ? 'EEE' : 'EEEE')],
  u: ['day', (time, width) => padded(time.weekday, width)],
  a: [undefined, (time) => time.toFormat('a')],
  H: ['hour', (time, width) => padded(time.hour, width)],
  h: ['hour', (time, width) => padded(time.hour % 12 || 12, width)],
  m: ['minute', (time, width) => padded(time.minute, width)],
  s: ['second', (time, width) => padded(time.second, width)],
  S: ['millisecond', (time, width) => padded(time.millisecond, width)],
};

export function hasMacro(text: string): boolean {
  return text.includes('${');
}

export function beforeFirstMacro(text: string): string {
  return text.replace(/\$\{.*/s, '');
}

/** Throws a usage error if a macro is malformed. */
export function expandMacros(text: string, plannedMs: number, zone: string | undefined): string {
  if (!hasMacro(text)) return text;
  const planned = luxon().DateTime.fromMillis(plannedMs, { zone, locale: 'en-US' });
  return text.replace(/\$\{([^}]*)(\}?)/g, (macro, body: string, end: string) => {
    const [name, parameters] = parseCall(body);
    const [innerName, innerParameters] = parseCall(parameters);
    if (end !== '' && name === 'dateformat') return formatted(planned, parameters).text;
    if (end === '' || name !== 'timestamp') throw usageError(`${macro} is not a macro; ${USAGE}`);
    if (innerName === 'dateformat') return String(formatted(planned, innerParameters).truncated.toMillis());
    return String(shifted(planned, parameters).toMillis());
  });
}

function parseCall(text: string): [name: string, parameters: string] {
  const [, name = '', parameters = ''] = /^(\w+)\s*\((.*)\)$/s.exec(text.trim()) ?? [];
  return [name.toLowerCase(), parameters.trim()];
}

function shifted(time: DateTime, offset: string): DateTime {
  if (offset === '') return time;
  const [, count, word = ''] = /^([+-]?\d{1,9})\s*,\s*([a-z]+?)s?$/i.exec(offset) ?? [];
  const unit = UNITS.find((known) => known === word.toLowerCase());
  const result = unit && time.plus({ [unit]: Number(count) });
  if (result?.isValid) return result;
  throw usageError(
    `${JSON.stringify(offset)} is not an offset; write one such as -1, DAY, in ${UNITS.join(', ').toUpperCase()}`,
  );
}

function formatted(planned: DateTime, parameters: string): { text: string; truncated: DateTime } {
  const offsetIndex = parameters.search(/,\s*[+-]?\d/);
  const pattern = (offsetIndex < 0 ? parameters : parameters.slice(0, offsetIndex)).trim();
  const time = shifted(planned, offsetIndex < 0 ? '' : parameters.slice(offsetIndex + 1).trim());
  const letters = new Set<string>();
  const text = pattern.replace(
    /'([^']*)'|([a-zA-Z])\2*/g,
    (letterGroup, quoted: string | undefined, letter: string) => {
      if (quoted !== undefined) return quoted || "'";
      const field = FIELDS[letter];
      if (field === undefined)
        throw usageError(`${letter} means nothing in the date pattern ${pattern}; put text in 'quotes'`);
      letters.add(letter);
      const [, format] = field;
      return format(time, letterGroup.length);
    },
  );
  // Both mistakes give the right text for a while: `Y` until the year ends, and `D` until January ends.
  if (letters.has('Y') && !letters.has('w')) throw usageError(`Y is the year of the week; in ${pattern}, write y`);
  if (letters.has('D') && letters.has('M')) throw usageError(`D is the day of the year; in ${pattern}, write d`);
  const finest = Object.entries(FIELDS).findLast(([letter, [unit]]) => letters.has(letter) && unit)?.[1][0];
  if (finest === undefined)
    throw usageError(`${JSON.stringify(pattern)} is not a date pattern; write one such as yyyyMMdd`);
  return { text, truncated: time.startOf(finest) };
}
