import { FerryError } from '../../model/ferry-error.ts';
import { luxon, nodeCron } from '../../util/lazy-libraries.ts';

const USAGE =
  'write hourly, daily 10, weekly MON,WED 10, or cron with six fields: second minute hour day month weekday';
const FIELD_MAXIMA = [59, 59, 23, 31, 12, 6];
/** The search covers the rarest schedule: February 29 falls on a given weekday once in 28 years. */
const SEARCHED_DAYS = 29 * 366;

/** Turns the value of `schedule` into an expression for node-cron. It throws if the value is not valid. */
export function cronOf(schedule: string): string {
  const text = schedule
    .normalize('NFKC')
    .toUpperCase()
    .replace(/\s*,\s*/g, ',');
  const simple = /^(?:DAILY|WEEKLY\s+(\S+))\s+(\d{1,2})(?::(\d\d))?$/.exec(text);
  const [, weekdays = '*', hour = '*', minute = '0'] = simple ?? [];
  const typed = simple !== null || text === 'HOURLY' ? ['0', minute, hour, '*', '*', weekdays] : text.split(/\s+/);
  // Quartz writes `?` for "any", and `0/3` for "from 0, every 3".
  const expression = typed
    .map((field, index) => field.replace(/^\?$/, '*').replace(/(?<=^|,)(\d+)\//g, `$1-${FIELD_MAXIMA[index]}/`))
    .join(' ');
  const invalid = (detail: string): FerryError => new FerryError('usage', `${JSON.stringify(schedule)} ${detail}`);
  const hasHugeNumber = /\d{3}/.test(expression);
  if (typed.length !== 6 || hasHugeNumber || !nodeCron().validate(expression))
    throw invalid(`is not a schedule; ${USAGE}`);
  const { second, minute: minutes } = nodeCron().parse(expression);
  if (second.length > 1 || minutes.length > 1)
    throw invalid('starts runs less than an hour apart; give one second and one minute');
  if (startAfter(expression, 0, 'UTC') === undefined) throw invalid('names no day that exists');
  return expression;
}

/**
 * Returns the first start after a time. Each day and time of the schedule gives exactly one start, even when the clocks
 * change. A time that they skip is moved later by the size of the jump. A time that they repeat starts at its first
 * occurrence.
 */
export function startAfter(expression: string, afterMs: number, zone: string | undefined): number | undefined {
  const { DateTime } = luxon();
  const { second, minute, hour: hours } = nodeCron().parse(expression);
  // This task never runs. It only tests whether the schedule includes a day, by matching noon of that day.
  const dayMatcher = nodeCron().createTask(`0 0 12 ${expression.split(' ').slice(3).join(' ')}`, () => {}, {
    timezone: 'UTC',
  });
  const after = DateTime.fromMillis(afterMs, { zone });
  try {
    for (let days = -1; days < SEARCHED_DAYS; days += 1) {
      const noon = new Date(Date.UTC(after.year, after.month - 1, after.day + days, 12));
      if (!dayMatcher.match(noon)) continue;
      const date = { year: noon.getUTCFullYear(), month: noon.getUTCMonth() + 1, day: noon.getUTCDate() };
      const starts = hours.map((hour) => {
        const time = DateTime.fromObject({ ...date, hour, minute: minute[0], second: second[0] }, { zone });
        return Math.min(...time.getPossibleOffsets().map((occurrence) => occurrence.toMillis()));
      });
      const first = Math.min(...starts.filter((startMs) => startMs > afterMs));
      if (first !== Infinity) return first;
    }
    return undefined;
  } finally {
    void dayMatcher.destroy();
  }
}
