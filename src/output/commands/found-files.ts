// The result of `find`, and the words for it. The browser loads this file too, so it must not import from Node.

import type { Verification } from '../../model/outcome.ts';
import { formatBytes, formatNumber } from '../../model/units.ts';
import { VERIFICATIONS } from '../status/shared-text.ts';

/** One file, as `find --json` and the API give it. Fields may be added, and none is renamed or removed. */
export interface FoundFile {
  /** The path from `srcPrefix`. It and the other paths have `%` escapes, as in the logs. */
  readonly path: string;
  readonly source: string;
  readonly matchedBy: 'path' | 'folder' | 'wildcard';
  /** The job has a copy of the file as it last saw it, and no local folder contradicts that. If not, `problem` says why. */
  readonly hasCopy: boolean;
  readonly problem: string | null;
  /** Beside a problem, this is an earlier copy. */
  readonly copy: FoundCopyJson | null;
}

export interface FoundCopyJson {
  /** For a packed file, this is its pack, and `packOffset` says where its headers start. */
  readonly location: string;
  readonly packOffset: number | null;
  readonly bytes: number;
  readonly madeAt: string | null;
  readonly run: number | null;
  /** It is null if the job has found the copy there, and has not made it. */
  readonly verification: Verification | null;
  readonly checksum: string | null;
}

/** `formatTime` takes ISO 8601. */
export function foundFileLines({ problem, copy }: FoundFile, formatTime: (time: string) => string): string[] {
  const lines = problem === null ? [] : [`No copy: ${problem}`];
  if (copy === null) return lines;
  const { location, packOffset, bytes, madeAt, run, verification, checksum } = copy;
  const place = packOffset === null ? location : `in the pack ${location}, from byte ${formatNumber(packOffset)}`;
  const when = `${madeAt === null ? 'at an unknown time' : formatTime(madeAt)}${run === null ? '' : `, in run ${run}`}`;
  const how = verification === null ? 'it was found there, and taken as equal' : VERIFICATIONS[verification];
  return [
    ...lines,
    `${problem === null ? 'Copy' : 'Earlier copy'}: ${place} (${formatBytes(bytes)})`,
    `${verification === null ? 'Found' : 'Made'}: ${when}`,
    `Verified: ${how}${checksum === null ? '' : `; ${checksum}`}`,
  ];
}
