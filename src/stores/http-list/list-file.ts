// A list of URLs, each with the name of its copy.

import { createReadStream } from 'node:fs';
import { escapeLine } from '../../model/escape.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { HttpListLocation } from '../../model/location.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { NameSet } from '../../util/name-set.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';

const MAX_LINE_BYTES = 16_384;
// Lines are bytes, so these are in UTF-8.
const BOM = '\xef\xbb\xbf';
const FULL_WIDTH_HASH = '\xef\xbc\x83';
const OUTER_BLANKS = /^(?:[ \t]|\xe3\x80\x80)+|(?:[ \t]|\xe3\x80\x80)+$/g;

export interface Line {
  readonly number: number;
  readonly url: string;
  readonly path: RelativePath;
}

/** A line that is repeated comes once. Throws at one that makes no sense, or that would replace another's copy. */
export async function* linesOf(location: HttpListLocation): AsyncGenerator<Line> {
  const { httpListFilePath: file } = location;
  const seen = new NameSet();
  const input = createReadStream(file, 'latin1');
  let number = 0;
  const mistake = (detail: string): FerryError => new FerryError('usage', `${escapeLine(file)}:${number}: ${detail}`);
  try {
    for await (const raw of splitLines(input)) {
      number += 1;
      if (raw.length > MAX_LINE_BYTES) throw mistake(`the line is over ${MAX_LINE_BYTES} bytes, the limit`);
      if (raw.includes('\0')) throw mistake('the list is not UTF-8 text (UTF-16, perhaps); save it as UTF-8');
      const text = raw.replace(BOM, '').replace(OUTER_BLANKS, '');
      if (text === '' || text.startsWith('#') || text.startsWith(FULL_WIDTH_HASH)) continue;
      const { url, path } = parseLine(text, location, mistake);
      if (!seen.add(`${path}\0${url}` as RelativePath)) continue;
      if (!seen.add(path))
        throw mistake(`an earlier line gives the name ${escapeLine(Buffer.from(path, 'latin1'))} to another URL`);
      yield { number, url, path };
    }
  } catch (error) {
    throw fromSystemError(error, 'read the list', file);
  } finally {
    input.destroy();
    seen.close();
  }
}

/** Unlike `readline`, it does not gather a line without end. */
async function* splitLines(chunks: AsyncIterable<string>): AsyncGenerator<string> {
  let rest = '';
  for await (const chunk of chunks) {
    // A final CR waits for the LF that may follow it.
    const lines = (rest + chunk).split(/\r\n|\r(?!$)|\n/);
    rest = lines.pop()!;
    yield* lines;
    if (rest.length > MAX_LINE_BYTES + 1) break;
  }
  yield rest.replace(/\r$/, '');
}

function parseLine(
  text: string,
  { httpPrefixColumn, relativePathColumn }: HttpListLocation,
  mistake: (detail: string) => Error,
): Omit<Line, 'number'> {
  const [, whole, name] = /^([^\t]*[^\t/ ]) *\t[\t ]*([^\t/][^\t]*)$/.exec(text) ?? [];
  const isNamed = whole !== undefined && name !== undefined && httpPrefixColumn === 1 && relativePathColumn === 2;
  const columns = text.split(/[ \t]+/);
  const [start, rest] = [columns[httpPrefixColumn - 1], columns[relativePathColumn - 1]];
  if (!isNamed && (start === undefined || rest === undefined))
    throw mistake('write the start of a URL, a blank and the rest of it, or a whole URL, a tab and a name');

  if (/^["']|^\xe2\x80[\x98\x9c]/.test(isNamed ? whole : start!) || /^(["']).*\1$/.test(isNamed ? name : rest!))
    throw mistake('quotes would become part of the URL or the name; remove them');

  const typed = isNamed ? whole : `${start}${rest}`;
  const escaped = typed.replace(
    /[ \x80-\xff]|%(?![\da-f]{2})/gi,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  const url = URL.parse(/^\w+:\/\//.test(escaped) ? escaped : `http://${escaped}`);
  // A URL may hold a secret, so it is not shown.
  if (url === null || !/^https?:$/.test(url.protocol)) throw mistake('the URL is not one of http or https');
  if (typed.includes('#')) throw mistake('a # would end the URL there; write it as %23');
  const path = isNamed ? name : unescape(rest!.replace(/^\/|\?.*/g, '').replaceAll('%u', '%25u'));
  return { url: url.href, path: path as RelativePath };
}
