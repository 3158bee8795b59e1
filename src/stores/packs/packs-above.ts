// A folder inside a packed destination has its large files and its directories, but not its small files. Those lie in the
// packs at the top. A job that read only the folder would leave them out, and could not notice.

import fs from 'node:fs/promises';
import { escapeBytes } from '../../model/escape.ts';
import { codeOf, FerryError, hasKind, messageOf } from '../../model/ferry-error.ts';
import { usesSourceManifests } from '../../model/job-policy.ts';
import type { JobSettings } from '../../model/job.ts';
import { isPackPath } from '../../model/pack.ts';
import { childOf, parentOf, Prefix, ROOT, withAncestors, type RelativePath } from '../../model/relative-path.ts';
import { OWN_FOLDER } from '../../model/reserved-names.ts';
import type { Source } from '../contract/source.ts';
import { isNotFound } from '../fs/local/system-errors.ts';
import { wasTransient } from '../net/errors.ts';

/** `prefix` has one character for each byte. `hasPacks` gets each folder above it, without the first `/`. */
export async function refusePacksAbove(
  settings: JobSettings,
  prefix: string,
  hasPacks: (folder: RelativePath) => Promise<boolean>,
): Promise<void> {
  if (!usesSourceManifests(settings)) return;
  const own = prefix.replace(/^\//, '') as RelativePath;
  const ancestors = own === ROOT ? [] : withAncestors([parentOf(own.replace(/\/$/, '') as RelativePath)]);
  for (const folder of ancestors) {
    if (!(await hasPacks(folder))) continue;
    const name =
      escapeBytes(`${prefix.startsWith('/') ? '/' : ''}${folder === ROOT ? '' : `${folder}/`}`) || 'the bucket';
    throw new FerryError(
      'usage',
      `srcPrefix lies below ${name}, whose packs may hold its small files; copy from there with a pathFilter, or set ` +
        'srcManifest=ignore to leave packed files out',
    );
  }
}

export async function localFolderHoldsPacks(folder: RelativePath): Promise<boolean> {
  const top = new Prefix('/');
  try {
    await fs.lstat(top.resolve(childOf(folder, OWN_FOLDER)));
    return (await fs.readdir(top.resolve(folder), 'latin1')).some((name) => isPackPath(name as RelativePath));
  } catch (error) {
    if (isNotFound(error) || codeOf(error) === 'EACCES' || codeOf(error) === 'EPERM') return false;
    // As an outage, it makes a later run wait instead of failing.
    throw new FerryError('unavailable', `cannot look for packs above srcPrefix: ${messageOf(error)}`, {
      side: 'source',
      cause: error,
    });
  }
}

/** The login need not be allowed to look into the folder. Only one that has a `.ferry/` is listed. */
export async function holdsPacks(source: Source, folder: RelativePath, signal: AbortSignal): Promise<boolean> {
  const path = childOf(folder, OWN_FOLDER);
  let hasOwnFolder = false;
  try {
    const ownFolder = await source.stat(path, signal, { path, kind: 'directory', sizeBytes: 0, mtimeUs: 0 });
    hasOwnFolder = ownFolder?.kind === 'directory';
    if (!hasOwnFolder) return false;
    for await (const { entries } of source.list(folder, undefined, signal))
      if (entries.some((entry) => entry.kind === 'directory' && isPackPath(entry.path))) return true;
    return false;
  } catch (error) {
    // Servers refuse a path outside the login's area in many ways. Once they have shown `.ferry/`, only a denial is an answer.
    const isRefusal = hasOwnFolder ? hasKind(error, 'denied') : error instanceof FerryError && !wasTransient(error);
    if (!isRefusal) throw error;
    return false;
  }
}
