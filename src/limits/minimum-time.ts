import { isInSpan, secondOfDay } from '../model/daily-span.ts';
import type { JobSettings } from '../model/job.ts';
import { rateInForce, type Limits } from './windows.ts';

const MINUTES_PER_DAY = 24 * 60;

/**
 * Returns the least time that some work takes under the limits and the run window, or Infinity if it can never end.
 * Windows are rounded to the minute.
 */
export function minimumSeconds(
  limits: Limits,
  settings: JobSettings,
  work: { files: number; bytes: number },
  startMs: number,
): number {
  const { runWindow, timeZone, maxFilesPerSecond = Infinity } = settings;
  const byteRates = Array.from({ length: MINUTES_PER_DAY }, (_, minute) => {
    const timeMs = startMs + minute * 60_000;
    const isOpen = runWindow === undefined || isInSpan(runWindow, secondOfDay(timeMs, timeZone));
    return isOpen ? rateInForce(limits, settings, timeMs) : 0;
  });
  const fileRates = byteRates.map((rate) => (rate === 0 ? 0 : maxFilesPerSecond));
  return Math.max(secondsFor(work.bytes, byteRates), secondsFor(work.files, fileRates));
}

/** `rates` has the amount allowed per second, for each minute of the day. Every day is the same. */
function secondsFor(amount: number, rates: readonly number[]): number {
  const amountPerDay = rates.reduce((sum, rate) => sum + rate * 60, 0);
  if (amount === 0) return 0;
  if (amountPerDay === 0) return Infinity;
  const days = Math.max(0, Math.ceil(amount / amountPerDay) - 1);
  let remaining = days === 0 ? amount : amount - days * amountPerDay;
  let seconds = days * MINUTES_PER_DAY * 60;
  for (const rate of rates) {
    if (remaining <= rate * 60) return seconds + remaining / rate;
    remaining -= rate * 60;
    seconds += 60;
  }
  return seconds;
}
