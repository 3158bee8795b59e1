/** A span of each day, in seconds after midnight. It includes its start but not its end, and may cross midnight. */
export interface DailySpan {
  readonly startSecond: number;
  readonly endSecond: number;
}

export function isInSpan({ startSecond, endSecond }: DailySpan, second: number): boolean {
  return startSecond < endSecond
    ? second >= startSecond && second < endSecond
    : second >= startSecond || second < endSecond;
}

/** Returns the local time of day in seconds, in the machine's time zone unless another is given. */
export function secondOfDay(timeMs: number, timeZone?: string): number {
  const time = new Date(timeMs);
  if (timeZone === undefined) return time.getHours() * 3600 + time.getMinutes() * 60 + time.getSeconds();
  const fields = time.toLocaleTimeString('en-GB', { timeZone }).split(':');
  return fields.reduce((sum, field) => sum * 60 + Number(field), 0);
}

export function formatSpan({ startSecond, endSecond }: DailySpan): string {
  const timeOf = (second: number): string =>
    [second / 3600, (second / 60) % 60].map((part) => String(Math.floor(part)).padStart(2, '0')).join(':');
  return `${timeOf(startSecond)}-${timeOf(endSecond)}`;
}
