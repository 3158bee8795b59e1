// Text that both the console and the dashboard show. The browser loads this file too, so it must not import from Node.

import type { Loss } from '../../model/metadata.ts';
import type { SkipReason, Verification } from '../../model/outcome.ts';
import type { Bottleneck, Run } from '../../model/run.ts';
import { formatCount, formatNumber } from '../../model/units.ts';
import type { JobJson, WaitingFor } from './json-types.ts';

export const BOTTLENECKS: Readonly<Record<Bottleneck, string>> = {
  scan: 'the scan',
  source: 'the source',
  destination: 'the destination',
  limit: 'a limit',
};

export const VERIFICATIONS: Readonly<Record<Verification, string>> = {
  size: 'by size',
  'size+time': 'by size and time',
  md5: "by the destination's MD5",
  crc64: "by the destination's CRC64",
  crc32c: "by the destination's CRC32C",
  'read-back': 'by reading back',
  compared: 'by comparing the content',
  'link-target': "by the link's target",
  'hard-link': 'as a hard link to a verified copy',
};

const NOT_KEPT: Readonly<Record<Exclude<Loss, 'symlink'>, string>> = {
  mode: 'mode',
  owner: 'owner',
  acl: 'ACL',
  xattr: 'extended attributes',
  hardlinks: 'hard links',
  sparse: 'holes',
  setid: 'set-id bits',
  times: 'time',
  headers: 'headers',
  tags: 'tags',
  versions: 'expired versions',
};

export function verificationsText({ verifications }: Pick<Run, 'verifications'>): string {
  return Object.entries(verifications)
    .map(([kind, count]) => `${formatNumber(count)} ${VERIFICATIONS[kind as Verification]}`)
    .join(', ');
}

/**
 * Returns a run's progress from 0 to 1, by bytes. Skipped files move no bytes, so if there are any, the fraction of files
 * is used where it is higher. A run with a failed file never reaches 1.
 */
export function fractionDone({ files, bytes }: Pick<Run, 'files' | 'bytes'>): number {
  const ofFiles = (files.transferred + files.skipped) / Math.max(1, files.total);
  const ofBytes = (bytes.transferred + bytes.partial) / Math.max(1, bytes.total);
  const fraction = files.skipped > 0 || bytes.total === 0 ? Math.max(ofFiles, ofBytes) : ofBytes;
  return Math.min(fraction, files.failed > 0 ? 0.99 : 1);
}

export function percentDone(job: JobJson): number {
  return job.runState === 'succeed' ? 100 : Math.floor(100 * fractionDone(job));
}

const WAITING_FOR: Readonly<Record<WaitingFor, string>> = {
  schedule: 'waiting for its next run',
  slot: 'waiting for a slot',
  window: 'waiting for its window',
};

/** Says in a few words what a job is doing or how it has ended, and whether a job that goes on has failures. */
export function phaseText({ phase, state, cancelled, waitingFor, hasFailures }: JobJson): string {
  if (phase === 'finished') return cancelled ? 'cancelled' : state;
  return (waitingFor === null ? phase : WAITING_FOR[waitingFor]) + (hasFailures ? ', with failures' : '');
}

export function skipsText(
  { skips }: Pick<Run, 'skips'>,
  reasons = Object.keys(skips) as readonly SkipReason[],
): string {
  return reasons.flatMap((reason) => (skips[reason] ? `${formatNumber(skips[reason])} ${reason}` : [])).join(', ');
}

export function notKeptText({ notKept }: Pick<Run, 'notKept'>): string {
  return Object.entries(notKept)
    .map(([kind, count]) =>
      kind === 'symlink'
        ? `${formatCount(count, 'symbolic link')} (only in the manifest)`
        : `the ${NOT_KEPT[kind as keyof typeof NOT_KEPT]} of ${formatCount(count, 'path')}`,
    )
    .join(', ');
}
