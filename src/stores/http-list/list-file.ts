// Parses the file that `httpListFilePath` names. Each line gives a URL and the name of its copy.

import { escapeLine } from '../../model/escape.ts';
import type { HttpListLocation } from '../../model/location.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import { NameSet } from '../../util/name-set.ts';
import { isComment, lineError, readListLines, withoutTrailingBlanks } from '../list-lines.ts';

export interface ListLine {
  readonly number: number;
  readonly url: string;
  readonly path: RelativePath;
}

/** Yields each distinct line once. Throws at a line that is invalid, or that gives another URL's name to its copy. */
export async function* linesOf(location: HttpListLocation): AsyncGenerator<ListLine> {
  const { httpListFilePath: file } = location;
  const seen = new NameSet();
  try {
    for await (const lines of readListLines(file)) {
      for (const { number, text } of lines.filter((line) => !isComment(line.text))) {
        const errorHere = (detail: string): Error => lineError(file, number, detail);
        const { url, path } = parseLine(withoutTrailingBlanks(text), location, errorHere);
        if (!seen.add(`${path}\0${url}` as RelativePath)) continue;
        if (!seen.add(path))
          throw errorHere(`an earlier line gives the name ${escapeLine(Buffer.from(path, 'latin1'))} to another URL`);
        yield { number, url, path };
      }
    }
  } finally {
    seen.close();
  }
}

/** A line is either a whole URL, a tab and a name, or columns that hold the start of a URL and the rest of it. */
function parseLine(
  text: string,
  { httpPrefixColumn, relativePathColumn }: HttpListLocation,
  errorHere: (detail: string) => Error,
): Omit<ListLine, 'number'> {
  const [, wholeUrl, name] = /^([^\t]*[^\t/ ]) *\t[\t ]*([^\t/][^\t]*)$/.exec(text) ?? [];
  const isNamed = wholeUrl !== undefined && name !== undefined && httpPrefixColumn === 1 && relativePathColumn === 2;
  const columns = text.split(/[ \t]+/);
  const start = columns[httpPrefixColumn - 1];
  const rest = columns[relativePathColumn - 1];
  if (!isNamed && (start === undefined || rest === undefined))
    throw errorHere('write the start of a URL, a blank and the rest of it, or a whole URL, a tab and a name');

  if (/^["']|^\xe2\x80[\x98\x9c]/.test(isNamed ? wholeUrl : start!) || /^(["']).*\1$/.test(isNamed ? name : rest!))
    throw errorHere('quotes would become part of the URL or the name; remove them');

  const rawUrl = isNamed ? wholeUrl : `${start}${rest}`;
  const escaped = rawUrl.replace(
    /[ \x80-\xff]|%(?![\da-f]{2})/gi,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase()}`,
  );
  const url = URL.parse(/^\w+:\/\//.test(escaped) ? escaped : `http://${escaped}`);
  // The messages do not show the URL, since it may hold a secret.
  if (url === null || !/^https?:$/.test(url.protocol)) throw errorHere('the URL is not one of http or https');
  if (rawUrl.includes('#')) throw errorHere('a # would end the URL there; write it as %23');
  const path = isNamed ? name : unescape(rest!.replace(/^\/|\?.*/g, '').replaceAll('%u', '%25u'));
  return { url: url.href, path: path as RelativePath };
}
