/** Milliseconds. Code that decides by the time takes one of these, so that tests can set it. */
export type Clock = () => number;

/** The clocks of file systems, from the finest. */
export const PRECISIONS_US = [1, 1000, 10_000, 1_000_000, 2_000_000];

const FIRST_CALENDAR_US = Date.parse('0001-01-01T00:00:00Z') * 1000;
const LAST_CALENDAR_US = Date.parse('9999-12-31T23:59:59Z') * 1000;

/** Negative if `aUs` is earlier, positive if later, and 0 if a store of this precision could not tell. */
export function compareTimes(aUs: number, bUs: number, precisionUs: number): number {
  // One microsecond of slack: depending on Node's version, setting a time before 1970 may round either way.
  return Math.abs(aUs - bUs) < Math.max(precisionUs, aUs < 0 ? 2 : 1) ? 0 : aUs - bUs;
}

/** `yyyy-MM-dd HH:mm:ss` on this machine's clock face. */
export function formatLocalTime(timeMs: number): string {
  const shifted = new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}

/** ISO 8601 in UTC. A file system can hold times that no calendar date stands for, which become `@` and their seconds. */
export function formatTime(timeUs: number): string {
  const date = new Date(Math.floor(timeUs / 1000));
  return Number.isNaN(date.getTime()) ? `@${Math.floor(timeUs / 1e6)}` : date.toISOString();
}

/** The nearest time between the years 1 and 9999, for a protocol or a column that holds no other. */
export function nearestCalendarUs(timeUs: number): number {
  return Math.min(Math.max(timeUs, FIRST_CALENDAR_US), LAST_CALENDAR_US);
}
