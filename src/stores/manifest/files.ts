// Finds and reads the files of the manifests in one directory of a store.

import { createHash } from 'node:crypto';
import { statfsSync } from 'node:fs';
import type { Entry } from '../../model/entry.ts';
import { escapeLine } from '../../model/escape.ts';
import { FerryError, hasKind } from '../../model/ferry-error.ts';
import { HEADER_FILE, parseHeader, type ManifestHeader, type ManifestPart } from '../../model/manifest.ts';
import { childOf, Prefix, type RelativePath } from '../../model/relative-path.ts';
import { MANIFEST_FOLDER, OWN_FOLDER } from '../../model/reserved-names.ts';
import { formatBytes, MIB } from '../../model/units.ts';
import { isNfs } from '../../system/file-system-types.ts';
import type { Source } from '../contract/source.ts';
import { isSquashedRoot } from '../fs/local/attributes.ts';
import { isOwnFolder } from '../own-folder.ts';
import { readAll } from '../read-all.ts';

/** Each file is read into memory. ferry writes far smaller parts. */
const MAX_FILE_BYTES = 64 * MIB;
const WRITE_BY_OTHERS = 0o022;

/** One folder of a source, or a destination that is opened for reading. */
export interface ManifestHolder {
  readonly source: Source;
  readonly prefix: string;
  /** It is a folder of this machine, where any user could have put a manifest among their own files. */
  readonly isLocal: boolean;
}

export interface FoundManifest {
  readonly holder: ManifestHolder;
  /** The directory below `MANIFEST_FOLDER` that has its files. */
  readonly path: RelativePath;
  readonly header: ManifestHeader;
}

/** Returns the manifests in `root`, and a warning for each that does not count. */
export async function findManifests(
  holder: ManifestHolder,
  root: RelativePath,
  signal: AbortSignal,
): Promise<{ manifests: FoundManifest[]; warnings: string[] }> {
  const found = { manifests: [] as FoundManifest[], warnings: [] as string[] };
  const [ownFolder, manifestFolder] = [childOf(root, OWN_FOLDER), childOf(root, MANIFEST_FOLDER)];
  if (!(await isOwnFolder(holder.source, ownFolder, signal))) return found;
  for (const { path, kind } of await listIfThere(holder.source, manifestFolder, signal)) {
    const files = kind === 'directory' ? (await listIfThere(holder.source, path, signal)).map((file) => file.path) : [];
    // A job writes its first header before any part.
    if (!files.some((file) => /\.jsonl?$/.test(file))) continue;
    const untrusted = await firstUntrusted(holder, [ownFolder, manifestFolder, path, ...files], signal);
    if (untrusted !== undefined) {
      const reason = `a user other than root or ferry's owns ${nameIn(holder, untrusted)}, or may write to it`;
      found.warnings.push(`the manifest ${nameIn(holder, path)} is ignored, since ${reason}`);
      continue;
    }
    const headerPath = childOf(path, HEADER_FILE);
    const header = await withManifestErrors({ holder, path }, async () => {
      if (!files.includes(headerPath)) throw new FerryError('manifest', `its ${HEADER_FILE} is missing`);
      return parseHeader((await readOwnFile(holder.source, headerPath, signal)).toString());
    });
    found.manifests.push({ holder, path, header });
  }
  return found;
}

export async function readPart(
  { holder, path }: FoundManifest,
  part: ManifestPart,
  signal: AbortSignal,
): Promise<string[]> {
  const content = await readOwnFile(holder.source, childOf(path, part.file as RelativePath), signal);
  if (createHash('sha256').update(content).digest('hex') !== part.sha256)
    throw new FerryError('manifest', `its part ${part.file} has another SHA-256 than its header says`);
  return content.toString().split('\n').slice(0, -1);
}

/** Makes an error name the manifest. A part that is gone may have been replaced just now, so that is worth another try. */
export async function withManifestErrors<Result>(
  { holder, path }: Pick<FoundManifest, 'holder' | 'path'>,
  read: () => Promise<Result>,
): Promise<Result> {
  try {
    return await read();
  } catch (error) {
    if (!(error instanceof FerryError) || !hasKind(error, 'manifest', 'not-found', 'conflict')) throw error;
    const isGone = error.kind !== 'manifest';
    throw new FerryError('manifest', isGone ? 'one of its files is missing' : error.detail, {
      operation: 'use the manifest',
      path: new Prefix(holder.prefix).resolve(path),
      retryable: isGone,
      cause: error,
    });
  }
}

export async function readOwnFile(source: Source, path: RelativePath, signal: AbortSignal): Promise<Buffer> {
  const file = await source.open({ path, kind: 'file', sizeBytes: 0, mtimeUs: 0 }, signal);
  try {
    if (file.sizeBytes > MAX_FILE_BYTES)
      throw new FerryError('manifest', `it has a file of over ${formatBytes(MAX_FILE_BYTES)}, the limit`);
    return await readAll(file, signal);
  } finally {
    await file.close();
  }
}

/** Returns no entries if there is no such directory. */
export async function listIfThere(source: Source, directory: RelativePath, signal: AbortSignal): Promise<Entry[]> {
  const entries: Entry[] = [];
  try {
    for await (const page of source.list(directory, undefined, signal)) entries.push(...page.entries);
  } catch (error) {
    if (!hasKind(error, 'not-found')) throw error;
  }
  return entries;
}

export function nameIn({ prefix }: ManifestHolder, path: RelativePath): string {
  return escapeLine(new Prefix(prefix).resolve(path));
}

/** A manifest says who owns the copies, so nobody must be able to write it who could not run the job. */
async function firstUntrusted(
  holder: ManifestHolder,
  paths: readonly RelativePath[],
  signal: AbortSignal,
): Promise<RelativePath | undefined> {
  if (!holder.isLocal) return undefined;
  const ownUser = process.geteuid?.();
  const maySquashRoot = ownUser === 0 && isNfs(statfsSync(holder.prefix).type);
  for (const path of paths) {
    const { metadata } = (await holder.source.stat(path, signal)) ?? {};
    if (metadata === undefined) continue;
    const isOwn =
      metadata.owner?.user === 0 || metadata.owner?.user === ownUser || (maySquashRoot && isSquashedRoot(metadata));
    if (!isOwn || (metadata.mode & WRITE_BY_OTHERS) !== 0) return path;
  }
  return undefined;
}
