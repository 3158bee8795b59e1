import { deflateSync, inflateSync } from 'node:zlib';
import type { Entry } from '../../model/entry.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { Outcome, OutcomeDetails } from '../../model/outcome.ts';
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
  locator?: string,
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
];

const DETAILS = objectCodec<OutcomeDetails>({
  destinationIndex: 'place',
  copyAttributes: 'copy',
  versionIds: 'versionIds',
  errorSummary: 'fault',
  hasBadCopy: 'isSpoilt',
  notKept: 'notKept',
  signature: ['signature', objectCodec({ sizeBytes: 'sizeBytes', mtimeUs: 'mtimeUs', version: 'version' })],
});

export function encodeEntries(entries: readonly Entry[]): Buffer {
  return encodeRows(
    entries.map(({ path, kind, sizeBytes, mtimeUs, version, mark, locator }): EntryRow => {
      const storedMark = mark === undefined ? null : MARK_CODEC.encode(mark);
      if (locator !== undefined) return [path, kind, sizeBytes, mtimeUs, version ?? null, storedMark, locator];
      if (mark !== undefined) return [path, kind, sizeBytes, mtimeUs, version ?? 0, storedMark];
      return version === undefined ? [path, kind, sizeBytes, mtimeUs] : [path, kind, sizeBytes, mtimeUs, version];
    }),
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
    locator: row[6],
  }));
}

export function encodeOutcomes(outcomes: readonly Outcome[]): Buffer {
  return encodeRows(
    outcomes.map((outcome): OutcomeRow => [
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
    ]),
  );
}

export function decodeOutcomes(batch: Uint8Array): Outcome[] {
  return decodeRows<OutcomeRow>(batch).map((row) => ({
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
  }));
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
