// Parses the file that `httpListFilePath` names. Each line gives a URL and the name of its copy.

import { createReadStream } from 'node:fs';
import { escapeLine } from '../../model/escape.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { HttpListLocation } from '../../model/location.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { NameSet } from '../../util/name-set.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';

const MAX_LINE_BYTES = 16_384;
// Lines are read with one character for each byte, so these constants are spelled in UTF-8 bytes.
const BOM = '\xef\xbb\xbf';
const FULL_WIDTH_HASH = '\xef\xbc\x83';
const OUTER_SPACES = /^(?:[ \t]|\xe3\x80\x80)+|(?:[ \t]|\xe3\x80\x80)+$/g;

export interface ListLine {
  readonly number: number;
  readonly url: string;
  readonly path: RelativePath;
}

/** Yields each distinct line once. Throws at a line that is invalid, or that gives another URL's name to its copy. */
export async function* linesOf(location: HttpListLocation): AsyncGenerator<ListLine> {
  const { httpListFilePath: file } = location;
  const seen = new NameSet();
  const input = createReadStream(file, 'latin1');
  let lineNumber = 0;
  const lineError = (detail: string): FerryError =>
    new FerryError('usage', `${escapeLine(file)}:${lineNumber}: ${detail}`);
  try {
    for await (const raw of splitLines(input)) {
      lineNumber += 1;
      if (raw.length > MAX_LINE_BYTES) throw lineError(`the line is over ${MAX_LINE_BYTES} bytes, the limit`);
      if (raw.includes('\0')) throw lineError('the list is not UTF-8 text (UTF-16, perhaps); save it as UTF-8');
      const text = raw.replace(BOM, '').replace(OUTER_SPACES, '');
      if (text === '' || text.startsWith('#') || text.startsWith(FULL_WIDTH_HASH)) continue;
      const { url, path } = parseLine(text, location, lineError);
      if (!seen.add(`${path}\0${url}` as RelativePath)) continue;
      if (!seen.add(path))
        throw lineError(`an earlier line gives the name ${escapeLine(Buffer.from(path, 'latin1'))} to another URL`);
      yield { number: lineNumber, url, path };
    }
  } catch (error) {
    throw fromSystemError(error, 'read the list', file);
  } finally {
    input.destroy();
    seen.close();
  }
}

/** Splits text into lines. Unlike `readline`, it stops at a line that is too long, which keeps memory bounded. */
async function* splitLines(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of chunks) {
    // A CR at the end of a chunk is kept, since the next chunk may start with its LF.
    const lines = (rest + chunk).split(/\r\n|\r(?!$)|\n/);
    rest = lines.pop()!;
    yield* lines;
    if (rest.length > MAX_LINE_BYTES + 1) break;
  }
  yield rest.replace(/\r$/, '');
}

/** A line is either a whole URL, a tab and a name, or columns that hold the start of a URL and the rest of it. */
function parseLine(
  text: string,
  { httpPrefixColumn, relativePathColumn }: HttpListLocation,
  lineError: (detail: string) => Error,
): Omit<ListLine, 'number'> {
  const [, wholeUrl, name] = /^([^\t]*[^\t/ ]) *\t[\t ]*([^\t/][^\t]*)$/.exec(text) ?? [];
  const isNamed = wholeUrl !== undefined && name !== undefined && httpPrefixColumn === 1 && relativePathColumn === 2;
  const columns = text.split(/[ \t]+/);
  const start = columns[httpPrefixColumn - 1];
  const rest = columns[relativePathColumn - 1];
  if (!isNamed && (start === undefined || rest === undefined))
    throw lineError('write the start of a URL, a blank and the rest of it, or a whole URL, a tab and a name');

  if (/^["']|^\xe2\x80[\x98\x9c]/.test(isNamed ? wholeUrl : start!) || /^(["']).*\1$/.test(isNamed ? name : rest!))
    throw lineError('quotes would become part of the URL or the name; remove them');

  const rawUrl = isNamed ? wholeUrl : `${start}${rest}`;
  const escaped = rawUrl.replace(
    /[ \x80-\xff]|%(?![\da-f]{2})/gi,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  const url = URL.parse(/^\w+:\/\//.test(escaped) ? escaped : `http://${escaped}`);
  // The messages do not show the URL, since it may hold a secret.
  if (url === null || !/^https?:$/.test(url.protocol)) throw lineError('the URL is not one of http or https');
  if (rawUrl.includes('#')) throw lineError('a # would end the URL there; write it as %23');
  const path = isNamed ? name : unescape(rest!.replace(/^\/|\?.*/g, '').replaceAll('%u', '%25u'));
  return { url: url.href, path: path as RelativePath };
}
