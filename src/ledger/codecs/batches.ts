import { deflateSync, inflateSync } from 'node:zlib';
import type { Entry, EntryDetails, MoveOrigin } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { LinkTarget } from '../../model/hard-links.ts';
import type { ManifestReference } from '../../model/manifest.ts';
import type { Outcome, OutcomeDetails, TrashedFile } from '../../model/outcome.ts';
import type { RecordedCopy } from '../../model/recorded-copy.ts';
import { objectCodec } from './codec.ts';
import { MARK_CODEC, STATUS_CODEC } from './enums.ts';

// A batch is one byte of format version, then a zlib stream (whose checksum guards it) of a JSON array of rows.
// A row is an array. New fields go at its end, and readers give them a default, so that old batches still open.

const FORMAT_VERSION = 1;

type EntryRow = [
  Entry['path'],
  Entry['kind'],
  sizeBytes: number,
  mtimeUs: number,
  version?: number | null,
  mark?: string | null,
  locator?: string | null,
  fileId?: string | null,
  details?: unknown,
  linkKey?: string | null,
  allocatedBytes?: number | null,
  manifest?: unknown,
  isRequired?: true,
];
type OutcomeRow = [
  index: number,
  status: string,
  reason: string,
  sizeBytes: number,
  mtimeUs: number,
  tries: number,
  startMs: number,
  durationMs: number,
  Outcome['verification'],
  checksum: string,
  identity: string,
  details: unknown,
  sourceMetadata?: string,
  /** It is `true` if it is the same as `sourceMetadata`. */
  copyMetadata?: string | true | null,
  /** It is `true` if it is the same as in the row before. */
  description?: string | true | null,
];

const DETAILS = objectCodec<OutcomeDetails>({
  destinationIndex: 'place',
  copyAttributes: 'copy',
  versionIds: 'versionIds',
  errorSummary: 'fault',
  hasBadCopy: 'isSpoilt',
  notKept: 'notKept',
  isOnlyCopy: 'isOnlyCopy',
  isCopyLeftAlone: 'isCopyLeftAlone',
  signature: [
    'signature',
    objectCodec({ sizeBytes: 'sizeBytes', mtimeUs: 'mtimeUs', version: 'version', linkKey: 'linkKey' }),
  ],
  trashed: [
    'trashed',
    objectCodec<TrashedFile>({ path: 'path', sizeBytes: 'sizeBytes', mtimeUs: 'mtimeUs', destinationIndex: 'place' }),
  ],
});

const RECORDED_COPY = objectCodec<RecordedCopy>({
  sizeBytes: 'sizeBytes',
  mtimeUs: 'mtimeUs',
  id: 'id',
  committedMs: 'committedMs',
  isOnlyCopy: 'isOnlyCopy',
  member: 'member',
});

const ORIGIN = objectCodec<MoveOrigin>({
  path: 'path',
  copy: ['copy', RECORDED_COPY],
  checksum: 'checksum',
  needsChecksum: 'needsChecksum',
  isRecent: 'isRecent',
});

const ENTRY_DETAILS = objectCodec<EntryDetails>({
  recordedCopy: ['recordedCopy', RECORDED_COPY],
  checksum: 'checksum',
  origin: ['origin', ORIGIN],
  waitsFor: 'waitsFor',
  otherName: 'otherName',
  destinationIndex: 'place',
  isRepair: 'isRepair',
  replaces: 'replaces',
  listedCopy: ['listedCopy', RECORDED_COPY],
  finding: 'finding',
  cause: 'cause',
});

export const MANIFEST_REFERENCE_CODEC = objectCodec<ManifestReference>({
  line: 'line',
  firstSource: 'firstSource',
  root: 'root',
  member: 'member',
});

export const LINK_TARGET_CODEC = objectCodec<LinkTarget>({
  linkKey: 'linkKey',
  path: 'path',
  destinationIndex: 'place',
  copy: ['copy', RECORDED_COPY],
  checksum: 'checksum',
});

export function encodeEntries(entries: readonly Entry[]): Buffer {
  return encodeRows(
    entries.map(
      ({
        path,
        kind,
        sizeBytes,
        mtimeUs,
        version,
        mark,
        locator,
        fileId,
        details,
        linkKey,
        allocatedBytes,
        manifest,
        isRequired,
      }) =>
        withoutEmptyEnd<EntryRow>([
          path,
          kind,
          sizeBytes,
          mtimeUs,
          version,
          mark && MARK_CODEC.encode(mark),
          locator,
          fileId,
          details && ENTRY_DETAILS.encode(details),
          linkKey,
          allocatedBytes,
          manifest && MANIFEST_REFERENCE_CODEC.encode(manifest),
          isRequired,
        ]),
    ),
  );
}

export function decodeEntries(batch: Uint8Array): Entry[] {
  return decodeRows<EntryRow>(batch).map((row) => ({
    path: row[0],
    kind: row[1],
    sizeBytes: row[2],
    mtimeUs: row[3],
    version: row[4] ?? undefined,
    mark: row[5] ? MARK_CODEC.decode(row[5]) : undefined,
    locator: row[6] ?? undefined,
    fileId: row[7] ?? undefined,
    details: row[8] ? ENTRY_DETAILS.decode(row[8]) : undefined,
    linkKey: row[9] ?? undefined,
    allocatedBytes: row[10] ?? undefined,
    manifest: row[11] ? MANIFEST_REFERENCE_CODEC.decode(row[11]) : undefined,
    isRequired: row[12],
  }));
}

export function encodeOutcomes(outcomes: readonly Outcome[]): Buffer {
  return encodeRows(
    outcomes.map((outcome, at) =>
      withoutEmptyEnd<OutcomeRow>([
        outcome.index,
        STATUS_CODEC.encode(outcome.status),
        outcome.reason,
        outcome.sizeBytes,
        outcome.mtimeUs,
        outcome.tries,
        outcome.startMs,
        outcome.endMs - outcome.startMs,
        outcome.verification,
        outcome.checksum,
        outcome.identity,
        outcome.details === undefined ? null : DETAILS.encode(outcome.details),
        outcome.metadata?.source,
        outcome.metadata && (outcome.metadata.copy === outcome.metadata.source || outcome.metadata.copy),
        outcome.metadata?.description &&
          (outcome.metadata.description === outcomes[at - 1]?.metadata?.description || outcome.metadata.description),
      ]),
    ),
  );
}

export function decodeOutcomes(batch: Uint8Array): Outcome[] {
  const rows = decodeRows<OutcomeRow>(batch);
  for (const [at, row] of rows.entries()) if (row[14] === true) row[14] = rows[at - 1]?.[14];
  return rows.map((row) => ({
    index: row[0],
    status: STATUS_CODEC.decode(row[1]),
    reason: row[2],
    sizeBytes: row[3],
    mtimeUs: row[4],
    tries: row[5],
    startMs: row[6],
    endMs: row[6] + row[7],
    verification: row[8],
    checksum: row[9],
    identity: row[10],
    details: row[11] ? DETAILS.decode(row[11]) : undefined,
    metadata:
      row[12] === undefined
        ? undefined
        : {
            source: row[12],
            copy: row[13] === true ? row[12] : (row[13] ?? undefined),
            description: (row[14] as string | null) ?? undefined,
          },
  }));
}

/** JSON writes an undefined item as null. Those at the end of a row are left out. */
function withoutEmptyEnd<Row extends unknown[]>(row: Row): Row {
  while (row.at(-1) === undefined) row.pop();
  return row;
}

function encodeRows(rows: readonly unknown[]): Buffer {
  return Buffer.concat([Buffer.of(FORMAT_VERSION), deflateSync(JSON.stringify(rows), { level: 1 })]);
}

function decodeRows<Row>(batch: Uint8Array): Row[] {
  if (batch[0] !== FORMAT_VERSION) {
    throw new FerryError('refused', `the ledger holds a batch of format ${batch[0]}, which needs a newer ferry`);
  }
  return JSON.parse(inflateSync(batch.subarray(1)).toString()) as Row[];
}
