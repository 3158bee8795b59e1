// Reads the files in which an operator lists URLs or paths. A line has one character for each byte, as a path does.

import { createReadStream } from 'node:fs';
import { escapeLine } from '../model/escape.ts';
import { usageError, type FerryError } from '../model/ferry-error.ts';
import { fromSystemError } from './fs/local/system-errors.ts';

const MAX_LINE_BYTES = 16_384;
// These are spelled in UTF-8 bytes. The blanks are the space, the tab, the full-width space and the no-break space.
const BOM = '\xef\xbb\xbf';
const BLANKS = '(?:[ \\t]|\\xe3\\x80\\x80|\\xc2\\xa0)+';
const LEADING_BLANKS = new RegExp(`^${BLANKS}`);
const TRAILING_BLANKS = new RegExp(`${BLANKS}$`);

export interface NumberedLine {
  readonly number: number;
  /** It is not empty, and starts with no blank. It may end with one. */
  readonly text: string;
}

/** Yields the lines that are not blank, many at a time. */
export async function* readListLines(file: string): AsyncGenerator<NumberedLine[]> {
  const input = createReadStream(file, 'latin1');
  let number = 0;
  try {
    for await (const rawLines of splitLines(input)) {
      const lines: NumberedLine[] = [];
      for (const raw of rawLines) {
        number += 1;
        if (raw.length > MAX_LINE_BYTES)
          throw lineError(file, number, `the line is over ${MAX_LINE_BYTES} bytes, the limit`);
        if (raw.includes('\0'))
          throw lineError(file, number, 'the list is not UTF-8 text (UTF-16, perhaps); save it as UTF-8');
        const text = (raw.startsWith(BOM) ? raw.slice(BOM.length) : raw).replace(LEADING_BLANKS, '');
        if (text !== '') lines.push({ number, text });
      }
      yield lines;
    }
  } catch (error) {
    throw fromSystemError(error, 'read the list', file);
  } finally {
    input.destroy();
  }
}

export function lineError(file: string, lineNumber: number, detail: string): FerryError {
  return usageError(`${escapeLine(file)}:${lineNumber}: ${detail}`);
}

export function withoutTrailingBlanks(text: string): string {
  return ' \t\x80\xa0'.includes(text.slice(-1)) ? text.replace(TRAILING_BLANKS, '') : text;
}

/** A comment starts with `#`, or with its full-width form. */
export function isComment(text: string): boolean {
  return text.startsWith('#') || text.startsWith('\xef\xbc\x83');
}

/** Unlike `readline`, it stops at a line that is too long, which keeps memory bounded. */
async function* splitLines(chunks: AsyncIterable<string>): AsyncGenerator<string[]> {
  let rest = '';
  for await (const chunk of chunks) {
    // A CR at the end of a chunk is kept, since the next chunk may start with its LF.
    const lines = (rest + chunk).split(/\r\n|\r(?!$)|\n/);
    rest = lines.pop()!;
    yield lines;
    if (rest.length > MAX_LINE_BYTES + 1) break;
  }
  yield [rest.replace(/\r$/, '')];
}
