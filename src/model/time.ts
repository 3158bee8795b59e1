/** Returns a time in milliseconds. Code that depends on the time takes a clock, so that tests can set it. */
export type Clock = () => number;

/** The precisions with which file systems store times, from the finest to the coarsest. */
export const PRECISIONS_US = [1, 1000, 10_000, 1_000_000, 2_000_000];

/** The coarsest precision of any store's clock. */
export const CLOCK_TICK_US = 2_000_000;

const FIRST_CALENDAR_US = Date.parse('0001-01-01T00:00:00Z') * 1000;
const LAST_CALENDAR_US = Date.parse('9999-12-31T23:59:59Z') * 1000;

/**
 * Returns a negative number if `aUs` is earlier, a positive one if it is later, and 0 if a store with this precision
 * cannot tell the two times apart.
 */
export function compareTimes(aUs: number, bUs: number, precisionUs: number): number {
  // A time before 1970 may differ by one microsecond, because versions of Node round it differently when they set it.
  return Math.abs(aUs - bUs) < Math.max(precisionUs, aUs < 0 ? 2 : 1) ? 0 : aUs - bUs;
}

/** The coarsest precision that a store can have if it holds this time. */
export function precisionShownBy(timeUs: number): number {
  return PRECISIONS_US.findLast((stepUs) => timeUs % stepUs === 0) ?? 1;
}

/** Returns `yyyy-MM-dd HH:mm:ss` in this machine's time zone. */
export function formatLocalTime(timeMs: number): string {
  const shifted = new Date(timeMs - new Date(timeMs).getTimezoneOffset() * 60_000);
  return shifted.toISOString().slice(0, 19).replace('T', ' ');
}

/**
 * Returns ISO 8601 in UTC. A file system can hold a time that is outside the range of `Date`. Such a time is shown as
 * `@` and its Unix seconds.
 */
export function formatTime(timeUs: number): string {
  const date = new Date(Math.floor(timeUs / 1000));
  return Number.isNaN(date.getTime()) ? `@${Math.floor(timeUs / 1e6)}` : date.toISOString();
}

/** Clamps a time to the years 1 to 9999, for a protocol or a column that can hold no other year. */
export function nearestCalendarUs(timeUs: number): number {
  return Math.min(Math.max(timeUs, FIRST_CALENDAR_US), LAST_CALENDAR_US);
}
