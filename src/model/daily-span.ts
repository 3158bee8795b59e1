/** Seconds after midnight. The start is inside the span and the end is not; it may cross midnight. */
export interface DailySpan {
  readonly startSecond: number;
  readonly endSecond: number;
}

export function isInSpan({ startSecond, endSecond }: DailySpan, second: number): boolean {
  return startSecond < endSecond
    ? second >= startSecond && second < endSecond
    : second >= startSecond || second < endSecond;
}

/** What a clock face shows, in the machine's zone unless another is named. */
export function secondOfDay(timeMs: number, timeZone?: string): number {
  const time = new Date(timeMs);
  if (timeZone === undefined) return time.getHours() * 3600 + time.getMinutes() * 60 + time.getSeconds();
  const fields = time.toLocaleTimeString('en-GB', { timeZone }).split(':');
  return fields.reduce((sum, field) => sum * 60 + Number(field), 0);
}

export function formatSpan({ startSecond, endSecond }: DailySpan): string {
  return [startSecond, endSecond].map((second) => new Date(second * 1000).toISOString().slice(11, 16)).join('-');
}
