import { isSameSignature, type Entry } from '../../model/entry.ts';
import type { Loss } from '../../model/metadata.ts';
import type { OutcomeDetails } from '../../model/outcome.ts';
import type { WriteResult } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';

/** The optional details of a new copy. Most copies have none, and get undefined. */
export function outcomeDetailsOf(
  listed: Entry,
  original: Pick<SourceFile, 'sizeBytes' | 'mtimeUs' | 'versionId' | 'signature' | 'isRemoved'>,
  { destinationIndex, sizeBytes, mtimeUs, versionId }: WriteResult,
  lacking: readonly Loss[],
): OutcomeDetails | undefined {
  const copyAttributes =
    mtimeUs === original.mtimeUs && sizeBytes === original.sizeBytes ? undefined : ([sizeBytes, mtimeUs] as const);
  const hasVersion = Boolean(original.versionId ?? versionId);
  const versionIds = hasVersion ? ([original.versionId ?? '', versionId ?? ''] as const) : undefined;
  const notKept = lacking.length > 0 ? lacking : undefined;
  const opened = original.signature;
  const signature = opened === undefined || isSameSignature(opened, listed) ? undefined : opened;
  const isOnlyCopy = original.isRemoved || undefined;
  const hasAny = destinationIndex || copyAttributes || versionIds || notKept || signature || isOnlyCopy;
  return hasAny ? { destinationIndex, copyAttributes, versionIds, notKept, signature, isOnlyCopy } : undefined;
}

export function withLosses(details: OutcomeDetails | undefined, losses: readonly Loss[]): OutcomeDetails | undefined {
  return losses.length === 0
    ? details
    : { ...details, notKept: [...new Set([...(details?.notKept ?? []), ...losses])] };
}
