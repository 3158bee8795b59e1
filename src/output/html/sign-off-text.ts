// The words of the sign-off page. Its reader has never heard of ferry, so they use none of its terms without saying what they mean.

import { hasMacros } from '../../config/schedule/run-settings.ts';
import { isAudit } from '../../model/job.ts';
import type { Loss } from '../../model/metadata.ts';
import type { SkipReason, Verification } from '../../model/outcome.ts';
import type { Run } from '../../model/run.ts';
import { formatCount, formatNumber } from '../../model/units.ts';
import type { Differences } from '../../model/verdict.ts';
import type { SummaryJson } from '../reports/json-types.ts';
import type { ListKind } from '../reports/names.ts';

export interface SignOffFacts {
  readonly summary: SummaryJson;
  readonly summarySha256: string;
  readonly run: Run;
  /** The run is the job's current one. */
  readonly isCurrent: boolean;
  /** The rows of `left_out_list`, by their reason. */
  readonly leftOut: ReadonlyMap<string, { files: number; folders: number }>;
  /** The job's runs before this one, if the report does not cover them. */
  readonly earlierRuns: readonly Run[];
}

export type CountedText = readonly [count: number, text: string];

export interface Headline {
  readonly tone: 'good' | 'warn' | 'bad';
  readonly title: string;
  readonly sentences: readonly string[];
}

const DIFFERENCES: Readonly<Record<keyof Differences, string>> = {
  missing: 'missing at the destination',
  different: 'different at the destination',
  stale: 'copied earlier, and since deleted from the source',
  extra: 'only at the destination',
  changing: 'still changing at the source',
};

const VERIFICATIONS: Readonly<Record<Verification, string>> = {
  size: 'The copy has the size of the original. Its content was not read again.',
  'size+time': 'The copy has the size and the modification time of the original. Its content was not read again.',
  md5: 'The destination computed a checksum (MD5) of the copy, which equals that of the bytes read from the source.',
  crc64:
    'The destination computed a checksum (CRC64) of the copy, which equals that of the bytes read from the source.',
  crc32c:
    'The destination computed a checksum (CRC32C) of the copy, which equals that of the bytes read from the source.',
  'read-back': 'The copy was read back in full, and its checksum equals that of the bytes read from the source.',
  compared: 'The original and the copy were both read in full, and their content is the same.',
  'link-target': 'The symbolic link leads to the same path as the original.',
  'hard-link': 'The name is a hard link to a copy that was verified.',
};

export const SKIPS: Readonly<Record<SkipReason, string>> = {
  unchanged: 'Found unchanged at the destination, from an earlier run or from before',
  moved: 'Renamed at the destination, as at the source',
  exists: 'Not copied, since a file of the same name and size was there',
  'exists-different': 'Not copied, since a different file of the same name was there and was kept',
  vanished: 'Deleted from the source before they could be copied',
  changing: 'Not copied, since they kept changing',
  symlink: 'Symbolic links, not copied',
  special: 'Devices, pipes and sockets, not copied',
};

const NOT_KEPT: Readonly<Record<Loss, string>> = {
  mode: 'The permissions differ from the original ones',
  owner: 'The owner or the group differs from the original one',
  acl: 'The access control list was not kept',
  xattr: 'Extended attributes were not kept',
  hardlinks: 'Names of one file (hard links) became separate files',
  sparse: 'Unwritten ranges (holes) were filled with zeros',
  setid: 'The set-user-id or set-group-id bit was not kept',
  symlink: "A symbolic link is recorded only in the destination's index of files (the manifest)",
  times: 'The modification time was not kept',
  headers: "Some of the object's headers were not kept",
  tags: "The object's tags were not kept",
  versions: 'An old version expired before it could be copied',
};

export const LISTS: Readonly<Record<ListKind, string>> = {
  total_list: 'Each file, with its result',
  failed_list: 'The files that failed',
  skipped_list: 'The files that were not copied',
  extra_list: 'The files that only the destination has',
  moved_list: 'The files that were renamed',
  trash_list: "The files in the destination's trash",
  changing_list: 'The files that were still changing',
  left_out_list: 'What was left out',
};

export function headlineOf(facts: SignOffFacts): Headline {
  const { summary, run, isCurrent } = facts;
  const { verdict, state, sourceMayBeDeleted, leftOut, cause } = summary;
  const source = hasMacros(run.job.settings) ? 'the source folder named below' : 'the source';
  const keep = 'Do not delete the source on the strength of this page.';
  const found = differencesText(summary.differences);
  if (!isCurrent)
    return {
      tone: 'warn',
      title: 'This is the record of an earlier run',
      sentences: ['The destination may have changed since.', keep],
    };
  if (state === 'running') return { tone: 'warn', title: 'The transfer has not ended', sentences: [keep] };
  if (state !== 'succeed')
    return { tone: 'bad', title: 'The transfer has failed', sentences: [`The cause: ${cause}.`, ...found, keep] };
  if (verdict === 'differs')
    return { tone: 'bad', title: `The destination differs from ${source}`, sentences: [...found, keep] };
  if (verdict === 'unchecked')
    return {
      tone: 'warn',
      title: 'No file has failed, but no final comparison was made',
      sentences: ['The destination has not been compared with the source as a whole.', keep],
    };
  if (sourceMayBeDeleted) {
    const title =
      verdict === 'identical' ? `The destination equals ${source}` : `The destination has all of ${source}, and more`;
    const hasLosses =
      Object.keys(summary.notKept).length > 0 || haveEarlierLosses(facts) || run.settings.preserve.length > 0;
    const proviso = hasLosses ? ', and what is listed below as not kept is not needed' : '';
    return {
      tone: 'good',
      title,
      sentences: [...found, `If nothing has been written to ${source} since${proviso}, it may be deleted.`],
    };
  }
  if (run.pass.counts.listed === 0)
    return { tone: 'warn', title: 'No file was found at the source', sentences: [...found, keep] };
  if (Object.values(leftOut).every((count) => count === 0))
    return { tone: 'warn', title: 'This run has succeeded, but the job has not', sentences: [...found, keep] };
  const warning = 'Part of the source was left out, as listed below. Deleting the source would lose that part.';
  return {
    tone: 'warn',
    title: 'The destination has all the files that were selected',
    sentences: [...found, warning],
  };
}

export function haveEarlierLosses({ earlierRuns }: SignOffFacts): boolean {
  return earlierRuns.some(({ notKept }) => Object.keys(notKept).length > 0);
}

function differencesText(differences: Differences): string[] {
  const parts = countedTexts(differences, DIFFERENCES).map(([count, text]) => `${formatCount(count, 'file')} ${text}`);
  return parts.length === 0 ? [] : [`The final comparison found ${parts.join('; ')}.`];
}

export function comparisonText({ summary: { verdict, closingCheck }, run }: SignOffFacts): string {
  if (verdict === 'unchecked') return 'The source and the destination were not compared as a whole.';
  if (isAudit(run.settings))
    return 'Each selected file of the source was compared with the destination, and nothing was copied.';
  const { files = 0, comparedBySizeOnly = 0 } = closingCheck ?? {};
  const sizeOnly =
    comparedBySizeOnly > 0 ? ` For ${formatNumber(comparedBySizeOnly)} of them, only the size could be compared.` : '';
  const { filtered, links, special } = run.pass.counts;
  const sides =
    run.settings.source.type === 'http' ? 'the destination was' : 'the source and the destination were both';
  return (
    `At the end, ${sides} listed again. For ${formatCount(Math.max(0, files - filtered - links - special), 'file')}, the size and the ` +
    `time or version were compared with those recorded when the copy was made.${sizeOnly}`
  );
}

export function verificationTexts({ verification }: SummaryJson): CountedText[] {
  return countedTexts(verification, VERIFICATIONS);
}

export function notKeptTexts({ notKept }: SummaryJson): CountedText[] {
  return countedTexts(notKept, NOT_KEPT);
}

/** Only a closing check lists what it leaves out. Without one, the counts say that filters did, and not which. */
export function leftOutTexts({ summary, leftOut }: SignOffFacts): CountedText[] {
  const listed = [...leftOut].flatMap(([rule, counts]) => {
    const reason = leftOutReason(rule, summary);
    return countedTexts(counts, { files: `Files: ${reason}`, folders: `Folders, with all that they hold: ${reason}` });
  });
  if (listed.length > 0) return listed;
  const texts = {
    filtered: `Files that the selection did not take: ${selectionText(summary)}`,
    excludedDirectories: 'Folders that the selection did not take',
    links: SKIPS.symlink,
    special: SKIPS.special,
  };
  return countedTexts(summary.leftOut, texts);
}

function leftOutReason(reason: string, { filters }: SummaryJson): string {
  const pattern = /^excludeRegex=(.*)/s.exec(reason)?.[1];
  if (pattern !== undefined) return `the path matches the excluded pattern ${pattern}`;
  const reasons: Readonly<Record<string, string>> = {
    symlink: 'symbolic links, which this transfer was set not to keep',
    special: 'devices, pipes and sockets, which hold no data',
    includeRegex: `the path matches none of the selected patterns ${filters.includeRegex.join(', ')}`,
    fileFilter: `the name does not match ${filters.fileFilter}`,
    pathFilter: `the folder does not match ${filters.pathFilter}`,
    minSize: `smaller than ${formatCount(filters.minSize ?? 0, 'byte')}`,
    maxSize: `larger than ${formatCount(filters.maxSize ?? 0, 'byte')}`,
    modifiedFrom: `last changed before ${filters.modifiedFrom}`,
    modifiedTo: `last changed after ${filters.modifiedTo}`,
    modifiedBefore: `last changed at or after ${filters.modifiedBefore}`,
    minAge: `changed less than ${formatCount(filters.minAge, 'second')} before the transfer`,
    importSince: 'last changed before the time from which files were to be taken',
    filesFrom: `not named in the list ${filters.filesFrom}. Only the folders that the list names files in were counted`,
    srcFile: `not the one file that was to be copied, ${filters.srcFile}`,
    httpListFilePath: 'added to the list of addresses after the transfer had read it, or outside the selected times',
  };
  return reasons[reason] ?? reason;
}

function selectionText({ filters }: SummaryJson): string {
  const { filterType: _, ...rules } = filters;
  const pairs = Object.entries(rules).flatMap(([key, value]) =>
    [value]
      .flat()
      .filter(Boolean)
      .map((each) => `${key}=${each}`),
  );
  return pairs.join(', ') || 'they are older than the first run was to take';
}

export function countedTexts<Name extends string>(
  counts: Partial<Record<Name, number>>,
  texts: Record<Name, string>,
): CountedText[] {
  return (Object.keys(texts) as Name[]).flatMap((name): CountedText[] =>
    counts[name] ? [[counts[name], texts[name]]] : [],
  );
}
