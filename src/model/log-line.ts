import { escapeMessage } from './escape.ts';
import { formatLocalTime } from './time.ts';

/** The form of `job_status.log` and of the daemons' own logs. */
export function logLine(timeMs: number, level: string, message: string): string {
  return `[${formatLocalTime(timeMs)}] [${level.toUpperCase()}] ${escapeMessage(message)}`;
}
