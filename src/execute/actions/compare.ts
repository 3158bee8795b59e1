// Compares an entry with its copy, for an audit job or before a copy is kept. It only reads.

import type { Attributes, Entry } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { differingHeader } from '../../model/headers.ts';
import { basicOutcome, type Outcome } from '../../model/outcome.ts';
import { compareTimes, formatTime, PRECISIONS_US } from '../../model/time.ts';
import type { FileStat, Source, SourceFile } from '../../stores/contract.ts';
import { CRC32C } from '../../util/crc.ts';
import { goneFromSource, requireOwnFault, withAttempts } from '../attempts.ts';
import type { TransferContext } from '../context.ts';
import { formatDigest, startMd5 } from '../stream/digest.ts';
import { linksUnsupported } from '../stream/file-copy.ts';
import { modeFor } from '../stream/verification.ts';

const KIND_NAMES = { file: 'a file', directory: 'a directory', symlink: 'a symbolic link', special: 'a special file' };

export type Evidence = Pick<Outcome, 'verification' | 'checksum'>;

export async function compareEntry(context: TransferContext, index: number, entry: Entry): Promise<Outcome> {
  const { source, signal } = context;
  const copies = await context.copies();
  let details: Outcome['details'];
  const outcome = await withAttempts(context, index, entry, async (startMs) => {
    const found = await Promise.all(copies.map((copy) => copy.stat(entry.path, signal, entry)));
    const place = found.findIndex((each) => each !== undefined);
    const [store, copy] = [copies[place], found[place]];
    details = copy && { destinationIndex: place, copyAttributes: [copy.sizeBytes, copy.mtimeUs] };
    if (entry.mark === 'extra') return basicOutcome(index, entry, 'skipped', '', startMs);

    const original = await source.stat(entry.path, signal, entry);
    if (original === undefined) throw goneFromSource();
    if (store === undefined || copy === undefined) throw different('it is missing at the destination');
    if (copy.kind !== original.kind) throw different(`the destination holds ${KIND_NAMES[copy.kind]} in its place`);
    const evidence = await compare(context, entry, original, store, copy);
    const { sizeBytes, mtimeUs } = original;
    return {
      ...basicOutcome(index, entry, 'done', '', startMs),
      ...evidence,
      sizeBytes,
      mtimeUs,
      endMs: Date.now(),
    };
  });
  return { ...outcome, details: { ...details, ...outcome.details } };
}

/** Undefined if the copy holds something else than its source, or cannot be read. Both are of the same kind. */
export async function proveEqual(
  context: TransferContext,
  entry: Entry,
  copy: FileStat,
): Promise<Evidence | undefined> {
  const store = (await context.copies())[copy.destinationIndex ?? 0] as Source;
  try {
    return await (copy.kind === 'symlink' ? compareLinks : compareContent)(context, entry, store);
  } catch (error) {
    if (!(error instanceof FerryError) || error.side === 'source') throw error;
    if (error.kind !== 'different') await requireOwnFault(context, error);
    return undefined;
  }
}

/** Where nothing may be written to find a destination's precision, the copy's own time has to show it. */
export function apparentPrecisionUs(source: Source, copy: Attributes): number {
  return Math.max(
    source.capabilities.timePrecisionUs,
    PRECISIONS_US.findLast((stepUs) => copy.mtimeUs % stepUs === 0) ?? 1,
  );
}

async function compare(
  context: TransferContext,
  entry: Entry,
  original: FileStat,
  store: Source,
  copy: FileStat,
): Promise<Evidence> {
  const { source, settings } = context;
  if (original.kind === 'symlink') return compareLinks(context, entry, store);
  if (copy.sizeBytes !== original.sizeBytes)
    throw different(`the copy has ${copy.sizeBytes} bytes, not ${original.sizeBytes}`);
  const mode = original.kind === 'file' ? modeFor(settings, original.mtimeUs) : 'simple';
  if (mode === 'simple') return { verification: 'size', checksum: '' };
  const header = differingHeader(original.headers, copy.headers);
  if (header !== undefined) throw different(`the copy has another ${header}`);
  if (mode === 'detailed') return compareContent(context, entry, store);

  if (compareTimes(copy.mtimeUs, original.mtimeUs, apparentPrecisionUs(source, copy)) === 0)
    return { verification: 'size+time', checksum: '' };
  const [kept, wanted] = [copy, original].map(({ mtimeUs }) => formatTime(mtimeUs));
  throw different(`the copy has the time ${kept}, not ${wanted}`);
}

async function compareLinks({ source, signal }: TransferContext, { path }: Entry, store: Source): Promise<Evidence> {
  if (source.readLink === undefined || store.readLink === undefined) throw linksUnsupported(source);
  const [target, copied] = [await source.readLink(path, signal), await store.readLink(path, signal)];
  if (!target.equals(copied)) throw different('the link at the destination leads elsewhere');
  return { verification: 'link-target', checksum: '' };
}

async function compareContent(context: TransferContext, entry: Entry, store: Source): Promise<Evidence> {
  const original = await context.source.open(entry, context.signal);
  try {
    const copy = await store.open({ ...entry, locator: undefined }, context.signal).catch((error: unknown) => {
      throw error instanceof FerryError && error.kind === 'not-found'
        ? different('it is missing at the destination')
        : error;
    });
    try {
      return await compareBytes(context, original, copy);
    } finally {
      await copy.close();
    }
  } finally {
    await original.close();
  }
}

async function compareBytes(context: TransferContext, original: SourceFile, copy: SourceFile): Promise<Evidence> {
  const { byteLimiter, buffers, yielder, signal } = context;
  const { sizeBytes } = original;
  if (copy.sizeBytes !== sizeBytes) throw different(`the copy has ${copy.sizeBytes} bytes, not ${sizeBytes}`);
  const md5 = context.recordsMd5 ? await startMd5(sizeBytes, undefined) : undefined;
  const [ours, theirs] = [buffers.take(), buffers.take()];
  const [from, to] = [original.range(0, sizeBytes, signal), copy.range(0, sizeBytes, signal)];
  let crc32c = 0;
  try {
    let isSame = true;
    for (let position = 0; position < sizeBytes && isSame;) {
      const bytes = await byteLimiter.take(Math.min(ours.length, sizeBytes - position), signal);
      const [wanted, held] = [ours.subarray(0, bytes), theirs.subarray(0, bytes)];
      await from.read(wanted);
      await to.read(held);
      isSame = wanted.equals(held);
      crc32c = CRC32C.of(wanted, crc32c);
      md5?.update(wanted);
      position += bytes;
      if (yielder.isDue) await yielder.yieldNow();
    }
    await original.requireUnchanged(signal);
    await copy.requireUnchanged(signal);
    if (!isSame) throw different('the copy has other content');
    return { verification: 'compared', checksum: formatDigest({ crc32c, md5: md5?.hex() }) };
  } finally {
    for (const buffer of [ours, theirs]) buffers.give(buffer);
    for (const reader of [from, to]) reader.close();
  }
}

function different(detail: string): FerryError {
  return new FerryError('different', detail);
}
