import { isUtf8 } from 'node:buffer';

// Percent-encoding for names and causes in logs. Decoding the result always gives the original bytes back.

const UNSAFE_IN_LINE = /[%\p{Cc}\u2028\u2029]/gu;
/** A spreadsheet would run a field that starts with `=`, `+`, `-` or `@` as a formula. */
const UNSAFE_IN_COLUMN = /^[=+\-@]|[,"'%\p{Cc}\u2028\u2029]/gu;

/** Text that stays on one line. */
export function escapeLine(value: Buffer | string): string {
  return escape(value, UNSAFE_IN_LINE);
}

/** A message that stays on one line. The names in it are escaped already, so its `%` signs stay as they are. */
export function escapeMessage(message: string): string {
  return escape(message, /[\p{Cc}\u2028\u2029]/gu);
}

/** Text that stays in one column of a comma-separated log. */
export function escapeColumn(value: Buffer | string): string {
  return escape(value, UNSAFE_IN_COLUMN);
}

function escape(value: Buffer | string, unsafe: RegExp): string {
  if (typeof value === 'string') return value.replace(unsafe, (character) => percent(Buffer.from(character)));
  if (isUtf8(value)) return escape(value.toString(), unsafe);

  let escaped = '';
  let textStart = 0;
  for (let at = 0; at < value.length;) {
    const width = [1, 2, 3, 4].find((bytes) => isUtf8(value.subarray(at, at + bytes)));
    if (width === undefined) {
      escaped += escape(value.toString('utf8', textStart, at), unsafe) + percent(value.subarray(at, at + 1));
      textStart = at + 1;
    }
    at += width ?? 1;
  }
  return escaped + escape(value.toString('utf8', textStart), unsafe);
}

function percent(bytes: Buffer): string {
  return bytes.toString('hex').toUpperCase().replace(/../g, '%$&');
}
