import { stat } from 'node:fs/promises';
import type { Entry } from '../../model/entry.ts';
import { asStoreWide, FerryError } from '../../model/ferry-error.ts';
import { keptHeadersOf } from '../../model/headers.ts';
import type { HttpListLocation } from '../../model/location.ts';
import { pathFrom, ROOT, type RelativePath } from '../../model/relative-path.ts';
import { forEachConcurrently } from '../../util/concurrency.ts';
import type { ListingPage, Source, SourceCapabilities, SourceFile } from '../contract/source.ts';
import type { FileStat, ProbeResult } from '../contract/store.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';
import { TransientError, storeError, type Operation } from '../net/errors.ts';
import { rangeHeader } from '../net/http-range.ts';
import { versionOf } from '../net/names.ts';
import { linesOf, type ListLine } from './list-file.ts';
import { type ListProfile, locatorOf, urlOf } from './locators.ts';
import { UrlClient } from './url-client.ts';
import { attributesOf, countBytes, UrlFile, type UrlAttributes } from './url-file.ts';

const PAGE_ENTRIES = 200;

/** A source that reads the URLs of a list. It holds the files whose names start with the job's prefix. */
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
  readonly #client: UrlClient;

  constructor(location: HttpListLocation, profile: ListProfile = {}) {
    this.#profile = profile;
    this.#location = location;
    this.#prefix = pathFrom(location.prefix);
    this.#client = new UrlClient(location);
  }

  /**
   * A list may name many servers, and only that of the first line is checked. Any reply but a transient error passes.
   */
  async check(signal: AbortSignal): Promise<void> {
    try {
      for await (const { url, path } of this.#lines()) {
        await this.#fetchAttributes(url, path, signal).catch((error: unknown) => {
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
      const attributes = await this.#fetchAttributes(url, path, signal);
      const sizeBytes =
        attributes.sizeBytes ??
        (await countBytes(await this.#client.get(url, {}, this.#operation('read', path), signal)));
      return { ...attributes, sizeBytes };
    } catch (error) {
      throw asListError(error);
    }
  }

  async *list(directory: RelativePath, cursor: string | undefined, signal: AbortSignal): AsyncGenerator<ListingPage> {
    const { httpListFilePath: file } = this.#location;
    if (directory !== ROOT)
      throw storeError('not-found', 'a list has no directories', this.#operation('list', directory));
    const { size, mtimeMs } = await stat(file).catch((error: unknown) =>
      Promise.reject(asStoreWide(fromSystemError(error, 'read the list', file))),
    );
    const listVersion = `${size}:${mtimeMs}`;
    // The ledger stores the cursor, so its form must not change: the last line's number, a space and the list's version.
    const [lastLineNumber = '0', cursorListVersion = listVersion] = cursor?.split(' ') ?? [];
    if (cursorListVersion !== listVersion)
      throw new FerryError('unsupported', `${file} has changed in the middle of the scan`);
    let page: ListLine[] = [];
    for await (const line of this.#lines()) {
      signal.throwIfAborted();
      if (line.number <= Number(lastLineNumber)) continue;
      page.push(line);
      if (page.length < PAGE_ENTRIES) continue;
      yield await this.#pageOf(page, listVersion, signal);
      page = [];
    }
    if (page.length > 0) yield await this.#pageOf(page, listVersion, signal);
  }

  async *listNames(signal: AbortSignal): AsyncGenerator<ListingPage> {
    let entries: Entry[] = [];
    for await (const { url, path } of this.#lines()) {
      signal.throwIfAborted();
      entries.push({ ...withoutAttributes(path, locatorOf(url, this.#profile)), isOpaque: true });
      if (entries.length < PAGE_ENTRIES) continue;
      yield { entries, cursor: undefined };
      entries = [];
    }
    yield { entries, cursor: undefined };
  }

  async open(listed: Entry, signal: AbortSignal): Promise<SourceFile> {
    const url = urlOf(listed.locator ?? '', this.#profile);
    return UrlFile.open(this.#client, url, this.#operation('read', listed.path), signal).catch((error: unknown) =>
      Promise.reject(asListError(error)),
    );
  }

  close(): void {
    this.#client.close();
  }

  async *#lines(): AsyncGenerator<ListLine> {
    for await (const line of linesOf(this.#location)) {
      if (line.path.startsWith(this.#prefix))
        yield { ...line, path: line.path.slice(this.#prefix.length) as RelativePath };
    }
  }

  async #pageOf(lines: readonly ListLine[], listVersion: string, signal: AbortSignal): Promise<ListingPage> {
    const entries: Entry[] = [];
    await forEachConcurrently(lines, this.capabilities.concurrency, async ({ url, path }) => {
      const locator = locatorOf(url, this.#profile);
      try {
        const { sizeBytes = 0, mtimeUs, validator } = await this.#fetchAttributes(url, path, signal);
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
        // A file on the list must be recorded even without attributes. The attempt to read it will report the error.
        entries.push(withoutAttributes(path, locator));
      }
    });
    return { entries, cursor: `${lines.at(-1)?.number} ${listVersion}` };
  }

  /** Uses a GET of one byte instead of a HEAD, since a signed URL is valid for only one method. */
  async #fetchAttributes(
    url: string,
    path: RelativePath,
    signal: AbortSignal,
  ): Promise<Omit<FileStat, 'sizeBytes'> & Omit<UrlAttributes, 'mtimeUs'>> {
    const reply = await this.#client.get(url, { range: rangeHeader(0, 1) }, this.#operation('read', path), signal);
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

  #operation(verb: string, path: RelativePath): Operation {
    return { verb, path: this.#prefix + path };
  }
}

function withoutAttributes(path: RelativePath, locator: string): Entry {
  return { path, kind: 'file', sizeBytes: 0, mtimeUs: Date.now() * 1000, lacksAttributes: true, locator };
}

/** Turns "not found" into a failure. A file that the list names must never count as vanished. */
function asListError(error: unknown): unknown {
  if (!(error instanceof FerryError) || error.kind !== 'not-found') return error;
  return new FerryError('unsupported', 'the server has no such file (HTTP 404); correct the list', {
    operation: error.operation,
    path: error.path,
  });
}

/** Reads the whole list, so that an invalid line stops the job before anything is copied. */
export async function probeList(location: HttpListLocation, signal: AbortSignal): Promise<ProbeResult> {
  for await (const _ of linesOf(location)) signal.throwIfAborted();
  const source = new ListSource(location);
  await source.check(signal).finally(() => source.close());
  return { profile: {}, warnings: [] };
}
