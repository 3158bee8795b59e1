// Judges a job's verdict, and looks for copies that have been lost. It shares no code with ferry.

import { copiesIn, decodePath, filesOf, quote, type FileTree } from './file-tree.ts';
import { checkPacks } from './pack-checker.ts';
import type { FileHistory } from './source-tree.ts';

export interface VerdictSnapshot {
  readonly source: FileTree;
  readonly destination: FileTree;
  readonly stat: { state: string; verdict: string; sourceMayBeDeleted: boolean };
  /** The lines of the report's `extra_list`, without the header lines. */
  readonly extraLines: string[];
}

/** The stores must not have changed since the job's last closing check began. */
export function* checkVerdict({ source, destination, stat, extraLines }: VerdictSnapshot): Generator<string> {
  const { state, verdict, sourceMayBeDeleted } = stat;
  const [originals, copies] = [filesOf(source), filesOf(destination)];
  const lacking = [
    ...[...originals].flatMap(([path, { hash }]) => (copies.get(path)?.hash === hash ? [] : path)),
    ...[...source.directories].filter((path) => !destination.directories.has(path)),
  ];
  const extraFiles = [...copies.keys()].filter((path) => !originals.has(path));
  const further = [...extraFiles, ...[...destination.directories].filter((path) => !source.directories.has(path))];
  const claimsAll = verdict === 'identical' || verdict === 'superset';
  const listed = new Set(extraLines.map((line) => decodePath(line.split(',')[1])));

  if (claimsAll) for (const path of lacking) yield `the verdict is ${verdict}, and ${quote(path)} is wrong or missing`;
  if (claimsAll || state === 'succeed') yield* checkPacks(destination);
  if (verdict === 'identical')
    for (const path of further) yield `the verdict is identical, and only the destination has ${quote(path)}`;
  if (verdict === 'superset' && further.length === 0) yield 'the verdict is superset, and there is nothing further';
  if (verdict === 'superset')
    for (const path of extraFiles) if (!listed.has(path)) yield `${quote(path)} is extra, and not in the report`;
  if (state === 'succeed' && !claimsAll && lacking.length === 0)
    yield `the verdict is ${verdict}, and the destination lacks nothing`;
  if (sourceMayBeDeleted !== (claimsAll && state === 'succeed'))
    yield `sourceMayBeDeleted is ${sourceMayBeDeleted}, with ${state} and ${verdict}`;
}

export interface CopySnapshot {
  /** Every content that has been seen under a real name at the destination, loose or in a pack, by its hash, with one of those names. */
  readonly seen: Map<string, string>;
  /** The hashes of the copies that the trial itself has deleted, cut or changed. */
  readonly destroyed: Set<string>;
  readonly histories: Map<string, FileHistory>;
  readonly destination: FileTree;
}

/** Whatever was at the destination must still be there or in the trash, unless a newer copy has taken its name. */
export function* checkNothingLost({ seen, destroyed, histories, destination }: CopySnapshot): Generator<string> {
  const present = new Set([...copiesIn(destination), ...destination.trash].map(([, { hash }]) => hash));
  const isReplaced = (hash: string): boolean =>
    [...histories.values()].some(({ versions }) => {
      const index = versions.findIndex((version) => version.hash === hash);
      return index >= 0 && versions.slice(index + 1).some((later) => later.hash !== hash && seen.has(later.hash));
    });
  for (const [hash, path] of seen)
    if (!present.has(hash) && !destroyed.has(hash) && !isReplaced(hash))
      yield `a copy of ${quote(path)} is lost: it is neither at the destination nor in the trash`;
}
