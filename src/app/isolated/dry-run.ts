// What a run would do, found without writing anything.

import { Selector } from '../../config/selection/selector.ts';
import { apparentPrecisionUs } from '../../execute/actions/compare.ts';
import { mayKeepCopy, reasonToKeep } from '../../execute/actions/overwrite-policy.ts';
import { linksUnsupported } from '../../execute/stream/file-copy.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeLine } from '../../model/escape.ts';
import { FerryError, hasKind, isStoreWide, messageOf } from '../../model/ferry-error.ts';
import type { SkipReason } from '../../model/outcome.ts';
import { Prefix, ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { FileStat } from '../../stores/contract.ts';
import { openSource } from '../../stores/open.ts';
import { probeSource } from '../../stores/probe.ts';
import { forEachConcurrently, sharedAbortController } from '../../util/concurrency.ts';
import { type DestinationInspection, inspectDestination, type DryRunRequest } from './inspect-destination.ts';

const EXAMPLES = 5;

export interface DryRunResult extends Omit<DestinationInspection, 'copies'> {
  readonly copied: { files: number; bytes: number };
  readonly skipped: Partial<Record<SkipReason, number>>;
  /** By the first rule that leaves each file out. */
  readonly filtered: Record<string, number>;
  readonly examples: { source: string; destination: string }[];
  /** What would fail, and the first few causes. */
  readonly trouble: { count: number; causes: string[] };
}

export async function dryRun(order: DryRunRequest, heartbeat: () => void): Promise<DryRunResult> {
  const { settings } = order;
  const { signal } = sharedAbortController();
  const source = await openSource(settings, (await probeSource(order, signal)).profile);
  const { copies, ...look } = await inspectDestination(order, await source.stat(ROOT, signal), signal);
  const keepsLinks = source.readLink !== undefined && ['local', 'sftp'].includes(settings.destination.type);
  const selector = new Selector(settings, Date.now);
  const found: DryRunResult = {
    copied: { files: 0, bytes: 0 },
    skipped: {},
    filtered: {},
    examples: [],
    trouble: { count: 0, causes: [] },
    ...look,
  };
  const noteTrouble = (error: unknown): void => {
    if (isStoreWide(error) || !(error instanceof FerryError)) throw error;
    if (hasKind(error, 'not-found')) return;
    found.trouble.count += 1;
    if (found.trouble.causes.length < EXAMPLES) found.trouble.causes.push(messageOf(error));
  };

  const skipOf = async (entry: Entry): Promise<SkipReason | undefined> => {
    if (entry.kind === 'special' || (entry.kind === 'symlink' && settings.symlinks !== 'preserve')) return entry.kind;
    if (entry.kind === 'symlink' && !keepsLinks)
      throw linksUnsupported(source, new Prefix(settings.source.prefix).resolve(entry.path));
    if (settings.jobType === 'audit' || !mayKeepCopy(settings)) return undefined;
    const held = await Promise.all(copies.map((copy) => copy.stat(entry.path, signal, entry)));
    const copy = held.find((each): each is FileStat => each !== undefined);
    // A bucket lists an object's upload, and not the time that it keeps for it.
    const original = (copy && (await source.stat(entry.path, signal, entry))) ?? entry;
    return copy && reasonToKeep(settings, original, copy, apparentPrecisionUs(source, copy));
  };
  const count = async (entry: Entry): Promise<void> => {
    const rule = selector.excludingRule(entry);
    if (rule !== undefined) return void (found.filtered[rule] = (found.filtered[rule] ?? 0) + 1);
    const skip = await skipOf(entry);
    if (skip !== undefined) return void (found.skipped[skip] = (found.skipped[skip] ?? 0) + 1);
    found.copied.files += 1;
    found.copied.bytes += entry.sizeBytes;
    if (found.examples.length === EXAMPLES) return;
    const nameAt = ({ prefix }: { prefix: string }): string => escapeLine(new Prefix(prefix).resolve(entry.path));
    found.examples.push({ source: nameAt(settings.source), destination: nameAt(settings.destination) });
  };
  // Depth first, so that it holds one page for each level.
  const walk = async (directory: RelativePath): Promise<void> => {
    for await (const { entries } of source.list(directory, undefined, signal)) {
      heartbeat();
      const concurrency = Math.max(1, ...copies.map((copy) => copy.capabilities.concurrency));
      await forEachConcurrently(
        entries.filter(({ kind }) => kind !== 'directory'),
        concurrency,
        (entry) => count(entry).catch(noteTrouble),
      );
      for (const entry of entries)
        if (entry.kind === 'directory' && selector.walks(entry)) await walk(entry.path).catch(noteTrouble);
    }
  };
  await walk(ROOT);
  return found;
}
