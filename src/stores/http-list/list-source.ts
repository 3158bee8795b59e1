import { stat } from 'node:fs/promises';
import type { Entry } from '../../model/entry.ts';
import { asStoreWide, FerryError } from '../../model/ferry-error.ts';
import { keptHeadersOf } from '../../model/headers.ts';
import type { HttpListLocation } from '../../model/location.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { forEachConcurrently } from '../../util/concurrency.ts';
import type { FileStat, ListingPage, ProbeResult, Source, SourceCapabilities, SourceFile } from '../contract.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';
import { TransientError, storeError, type Operation } from '../net/errors.ts';
import { rangeHeader } from '../net/http-range.ts';
import { versionOf } from '../net/names.ts';
import { linesOf, type Line } from './list-file.ts';
import { type ListProfile, locatorOf, urlOf } from './locators.ts';
import { attributesOf, countBytes, WebFile, type WebAttributes } from './web-file.ts';
import { Web } from './web.ts';

const PAGE_ENTRIES = 200;

/** The files of a list whose names start with the prefix. */
export class ListSource implements Source {
  readonly capabilities: SourceCapabilities = {
    timePrecisionUs: 1e6,
    concurrency: 16,
    partConcurrency: 4,
    isFlat: true,
  };
  readonly #location: HttpListLocation;
  readonly #profile: ListProfile;
  readonly #prefix: string;
  readonly #web: Web;

  constructor(location: HttpListLocation, profile: ListProfile = {}) {
    this.#profile = profile;
    this.#location = location;
    this.#prefix = pathFrom(location.prefix);
    this.#web = new Web(location);
  }

  /** A list may name many servers. That of its first line stands for them, and any answer short of 500 will do. */
  async check(signal: AbortSignal): Promise<void> {
    try {
      for await (const { url, path } of this.#lines()) {
        await this.#describe(url, path, signal).catch((error: unknown) => {
          if (error instanceof TransientError || !(error instanceof FerryError)) throw error;
        });
        return;
      }
    } catch (error) {
      throw asStoreWide(error);
    }
  }

  async stat(path: RelativePath, signal: AbortSignal, listed?: Entry): Promise<FileStat | undefined> {
    if (listed?.locator === undefined) return undefined;
    const url = urlOf(listed.locator, this.#profile);
    try {
      const held = await this.#describe(url, path, signal);
      const sizeBytes =
        held.sizeBytes ?? (await countBytes(await this.#web.get(url, {}, this.#operation('read', path), signal)));
      return { ...held, sizeBytes };
    } catch (error) {
      throw asListFault(error);
    }
  }

  async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const { httpListFilePath: file } = this.#location;
    if (directory !== ROOT)
      throw storeError('not-found', 'a list has no directories', this.#operation('list', directory));
    const { size, mtimeMs } = await stat(file).catch((error: unknown) =>
      Promise.reject(asStoreWide(fromSystemError(error, 'read the list', file))),
    );
    const edition = `${size}:${mtimeMs}`;
    const [after = '0', listedEdition = edition] = cursor?.split(' ') ?? [];
    if (listedEdition !== edition)
      throw new FerryError('unsupported', `${file} has changed in the middle of the scan; start a new run`);
    let page: Line[] = [];
    for await (const line of this.#lines()) {
      signal.throwIfAborted();
      if (line.number <= Number(after) || page.push(line) < PAGE_ENTRIES) continue;
      yield await this.#pageOf(page, edition, signal);
      page = [];
    }
    if (page.length > 0) yield await this.#pageOf(page, edition, signal);
  }

  async open(listed: Entry, signal: AbortSignal): Promise<SourceFile> {
    const url = urlOf(listed.locator ?? '', this.#profile);
    return WebFile.open(this.#web, url, this.#operation('read', listed.path), signal).catch((error: unknown) =>
      Promise.reject(asListFault(error)),
    );
  }

  close(): void {
    this.#web.close();
  }

  async *#lines(): AsyncGenerator<Line> {
    for await (const line of linesOf(this.#location)) {
      if (line.path.startsWith(this.#prefix))
        yield { ...line, path: line.path.slice(this.#prefix.length) as RelativePath };
    }
  }

  async #pageOf(lines: readonly Line[], edition: string, signal: AbortSignal): Promise<ListingPage> {
    const entries: Entry[] = [];
    await forEachConcurrently(lines, this.capabilities.concurrency, async ({ url, path }) => {
      const locator = locatorOf(url, this.#profile);
      try {
        const { sizeBytes = 0, mtimeUs, validator } = await this.#describe(url, path, signal);
        entries.push({
          path,
          kind: 'file',
          sizeBytes,
          mtimeUs,
          version: versionOf(`${url} ${validator}`),
          locator,
        });
      } catch (error) {
        if (!(error instanceof FerryError)) throw error;
        if (error instanceof TransientError) await this.check(signal);
        // It is on the list, so it goes on the books. Reading it will say what is wrong.
        entries.push({
          path,
          kind: 'file',
          sizeBytes: 0,
          mtimeUs: Date.now() * 1000,
          lacksAttributes: true,
          locator,
        });
      }
    });
    return { entries, cursor: `${lines.at(-1)?.number} ${edition}` };
  }

  /** By a GET of one byte, since a signed URL is good for no other method. */
  async #describe(
    url: string,
    path: RelativePath,
    signal: AbortSignal,
  ): Promise<Omit<FileStat, 'sizeBytes'> & Omit<WebAttributes, 'mtimeUs'>> {
    const reply = await this.#web.get(url, { range: rangeHeader(0, 1) }, this.#operation('read', path), signal);
    const { sizeBytes, mtimeUs = Date.now() * 1000, validator } = attributesOf(reply);
    if (reply.status === 206) await reply.next();
    reply.close();
    return {
      kind: 'file',
      sizeBytes,
      mtimeUs,
      validator,
      headers: reply.status === 416 ? {} : keptHeadersOf(reply.headers),
    };
  }

  #operation(operation: string, path: RelativePath): Operation {
    return { verb: operation, path: this.#prefix + path };
  }
}

/** A file that the list names has not vanished, whatever its server says. */
function asListFault(error: unknown): unknown {
  if (!(error instanceof FerryError) || error.kind !== 'not-found') return error;
  return new FerryError('unsupported', 'the server has no such file (HTTP 404); mend the list', {
    operation: error.operation,
    path: error.path,
  });
}

/** Reads the whole list, so that a mistake in it stops the job before anything is copied. */
export async function probeList(location: HttpListLocation, signal: AbortSignal): Promise<ProbeResult> {
  for await (const _ of linesOf(location)) signal.throwIfAborted();
  const source = new ListSource(location);
  await source.check(signal).finally(() => source.close());
  return { profile: {}, warnings: [] };
}
