import { isInSpan, secondOfDay } from '../model/daily-span.ts';
import type { JobSettings } from '../model/job.ts';
import { rateInForce, type Limits } from './windows.ts';

const DAY_MINUTES = 24 * 60;

/** How long the limits and the run window make some work take, with windows to the minute. Infinity for never. */
export function minimumSeconds(
  limits: Limits,
  settings: JobSettings,
  work: { files: number; bytes: number },
  startMs: number,
): number {
  const { runWindow, timeZone, maxFilesPerSecond = Infinity } = settings;
  const byteRates = Array.from({ length: DAY_MINUTES }, (_, minute) => {
    const timeMs = startMs + minute * 60_000;
    const isOpen = runWindow === undefined || isInSpan(runWindow, secondOfDay(timeMs, timeZone));
    return isOpen ? rateInForce(limits, settings, timeMs) : 0;
  });
  const fileRates = byteRates.map((rate) => (rate === 0 ? 0 : maxFilesPerSecond));
  return Math.max(secondsFor(work.bytes, byteRates), secondsFor(work.files, fileRates));
}

/** `rates` are by the second, for each minute of a day that repeats. */
function secondsFor(amount: number, rates: readonly number[]): number {
  const daily = rates.reduce((sum, rate) => sum + rate * 60, 0);
  if (amount === 0 || daily === 0) return amount === 0 ? 0 : Infinity;
  const days = Math.max(0, Math.ceil(amount / daily) - 1);
  let left = days === 0 ? amount : amount - days * daily;
  let seconds = days * DAY_MINUTES * 60;
  for (const rate of rates) {
    if (left <= rate * 60) return seconds + left / rate;
    left -= rate * 60;
    seconds += 60;
  }
  return seconds;
}
