// The columns of a report's lists.

import { unescapeBytes } from '../../model/escape.ts';
import { lineOf, type ManifestReference } from '../../model/manifest.ts';
import type { Loss } from '../../model/metadata.ts';
import type { Outcome } from '../../model/outcome.ts';
import { formatTime } from '../../model/time.ts';
import type { Row } from './list-writer.ts';
import { urlEncoded, type ListKind } from './names.ts';
import type { FileSide } from './sides.ts';

export interface ReportLine {
  readonly lists: readonly ListKind[];
  readonly row: Row;
  /** Present if the row is one of the files that the totals count. */
  readonly outcome?: Outcome;
  /** For a row of `left_out_list`, the key or the kind that is the reason. */
  readonly leftOut?: { readonly reason: string; readonly isFolder: boolean };
  /** A directory has this too, in a line that is in no list. */
  readonly notKept?: readonly Loss[];
}

interface RowFields extends Partial<Pick<Outcome, 'startMs' | 'endMs' | 'verification' | 'checksum' | 'details'>> {
  readonly source?: FileSide;
  readonly copy?: FileSide;
  readonly status?: string;
  readonly reason: string;
  readonly manifest?: ManifestReference;
}

const NO_SIDE: FileSide = { name: '' };

export function rowOf(fields: RowFields): Row {
  const {
    source = NO_SIDE,
    copy = NO_SIDE,
    startMs,
    endMs,
    verification = '',
    checksum = '',
    details,
    manifest,
  } = fields;
  const time = (timeUs: number | undefined): string => (timeUs === undefined ? '' : formatTime(timeUs));
  // The copy's column is filled only if a comparison, or the store's own checksum, has confirmed the copy's bytes.
  const checksumColumns = (algorithm: 'MD5' | 'CRC64'): [source: string, copy: string] => {
    const value = checksum.startsWith(`${algorithm}:`) ? checksum.slice(algorithm.length + 1) : '';
    return [value, verification === 'compared' || verification === algorithm.toLowerCase() ? value : ''];
  };
  return [
    source.name,
    copy.name,
    source.sizeBytes,
    copy.sizeBytes,
    ...checksumColumns('MD5'),
    ...checksumColumns('CRC64'),
    time(source.mtimeUs),
    time(copy.mtimeUs),
    ...(details?.versionIds ?? ['', '']),
    time(startMs && startMs * 1000),
    time(endMs && endMs * 1000),
    fields.status ?? '',
    fields.reason,
    verification,
    checksum,
    manifest === undefined ? '' : urlEncoded(unescapeBytes(manifest.firstSource)).replaceAll('%3A', ':'),
    manifest === undefined ? '' : lineOf(manifest).checksum,
  ];
}
