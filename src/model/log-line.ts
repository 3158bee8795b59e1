import { escapeMessage } from './escape.ts';
import { formatLocalTime } from './time.ts';

/** Formats a line of `job_status.log`, or of a daemon's own log. */
export function logLine(timeMs: number, level: string, message: string): string {
  return `[${formatLocalTime(timeMs)}] [${level.toUpperCase()}] ${escapeMessage(message)}`;
}
