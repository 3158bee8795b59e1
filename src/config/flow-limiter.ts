import { DEVICE_POLICY, type RateWindow } from '../limits/windows.ts';
import { usageError } from '../model/ferry-error.ts';
import { jobName, size } from './values.ts';

const DAY_SECONDS = 86_400;
const FORM = `write NAME,HHmmss:HHmmss:BYTES_PER_SECOND,…;NAME,… where NAME is a job or ${DEVICE_POLICY}`;

/** Reads the value of `jobNetFlowLimiter`. */
export function flowLimiter(value: string): RateWindow[] {
  // NFKC turns the full-width commas, colons and digits of a Chinese keyboard into plain ones.
  return fields(value.normalize('NFKC'), ';').flatMap((policy) => {
    const [name = '', ...windows] = fields(policy, ',');
    if (windows.length === 0 || name.includes(':')) {
      throw usageError(`${JSON.stringify(policy)} needs a name and a window; ${FORM}`);
    }
    return windows.map((window) => parseWindow(jobName(name).toLowerCase(), window));
  });
}

function fields(value: string, separator: string): string[] {
  return value
    .split(separator)
    .map((field) => field.trim())
    .filter((field) => field !== '');
}

function parseWindow(name: string, window: string): RateWindow {
  const [start, end, rate, ...extra] = window.split(':').map((field) => field.trim());
  if (start === undefined || end === undefined || rate === undefined || extra.length > 0) {
    throw usageError(`${JSON.stringify(window)} is not a window; ${FORM}`);
  }
  const startSecond = secondOfDay(start);
  const endSecond = end === '235959' || end === '240000' ? DAY_SECONDS : secondOfDay(end);
  if (startSecond === endSecond) {
    throw usageError(`the window ${window} ends as it starts; for the whole day write 000000:235959`);
  }
  return { name, startSecond, endSecond, bytesPerSecond: size(0)(rate) };
}

function secondOfDay(time: string): number {
  const match = /^([01]\d|2[0-3])([0-5]\d)([0-5]\d)$/.exec(time);
  if (match === null) throw usageError(`${JSON.stringify(time)} is not a time of day; write HHmmss, such as 080000`);
  return Number(match[1]) * 3600 + Number(match[2]) * 60 + Number(match[3]);
}
