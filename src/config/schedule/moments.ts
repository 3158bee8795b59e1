// Parses the times that operators type, in many spellings.

import { FerryError } from '../../model/ferry-error.ts';
import { luxon } from '../../util/lazy-libraries.ts';

const SEPARATED =
  /^(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(?:(?:(?<=日)|[\sT]+)(\d\d?)[:时](\d\d)(?:[:分](\d\d)秒?|分)?)?$/i;
const COMPACT = /^((?:19|20)\d\d)(\d\d)(\d\d)(?:\s?(\d\d)(\d\d)(\d\d)?)?$/;
const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const NAMED_MONTH =
  /^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?:(\d\d?)(?:st|nd|rd|th)?[ -]([a-z]{3,})\.?|([a-z]{3,})\.? (\d\d?)(?:st|nd|rd|th)?),?[ -](\d{4})\b,?/i;
const USAGE = 'write yyyy-MM-dd HH:mm:ss, a date such as 2024-05-01, or ISO 8601';

/**
 * The span that a typed time stands for: a date is a whole day, and a time of day is a whole second. `endMs` is not
 * part of it.
 */
export interface Moment {
  readonly startMs: number;
  readonly endMs: number;
}

export function momentOf(typed: string, zone: string | undefined): Moment {
  const { DateTime } = luxon();
  const text = withNumericMonth(typed.normalize('NFKC').trim().replace(/\s+/g, ' '));
  const invalid = (detail: string): FerryError =>
    new FerryError('usage', `${JSON.stringify(typed)} ${detail}; ${USAGE}`);
  // Thirteen digits are Unix milliseconds, as `${timestamp()}` gives them. Ten digits are Unix seconds.
  if (/^\d{13}$/.test(text)) return { startMs: Number(text), endMs: Number(text) + 1 };
  if (/^1[0-8]\d{8}$/.test(text)) return { startMs: Number(text) * 1000, endMs: Number(text) * 1000 + 1000 };
  if (/^\d\d?[-/.]\d\d?[-/.]\d{2,4}\b/.test(text)) throw invalid('could have its day or its month first');

  const fields = (SEPARATED.exec(text) ?? COMPACT.exec(text))?.slice(1).map((field) => field && Number(field));
  const [year, month, day, hour, minute, second] = (fields ?? []) as (number | undefined)[];
  if (fields === undefined && !/^\d{4}-?\d\d-?\d\d[ T]\d/i.test(text)) throw invalid('is not a time');
  const start = fields
    ? DateTime.fromObject({ year, month, day, hour, minute, second }, { zone })
    : DateTime.fromISO(text.toUpperCase().replace(' ', 'T').replace(' ', ''), { zone });
  if (!start.isValid) throw invalid('is not a time that exists');
  const precisionMs = /:\d\d[.,]\d/.test(text) ? 1 : 1000;
  const length = fields && hour === undefined ? { days: 1 } : { milliseconds: precisionMs };
  return { startMs: start.toMillis(), endMs: start.plus(length).toMillis() };
}

/** `25 Mar 2024` and `March 25, 2024` become `2024-03-25`, and a final `GMT` or `UTC` becomes `Z`. */
function withNumericMonth(text: string): string {
  return text
    .replace(
      NAMED_MONTH,
      (whole, dayBefore?: string, monthAfter?: string, monthBefore?: string, dayAfter?: string, year?: string) => {
        const month = MONTHS.findIndex((name) => name.startsWith((monthAfter ?? monthBefore)!.toLowerCase())) + 1;
        return month === 0
          ? whole
          : [year, month, dayBefore ?? dayAfter].map((part) => String(part).padStart(2, '0')).join('-');
      },
    )
    .replace(/ (?:GMT|UTC)$/i, 'Z');
}

/** Formats a time in ISO 8601 with the offset of the zone, such as `2024-05-01T10:00:00+08:00`. */
export function formatMoment(timeMs: number, zone: string | undefined): string {
  return luxon().DateTime.fromMillis(timeMs, { zone }).toFormat("yyyy-MM-dd'T'HH:mm:ssZZ");
}
