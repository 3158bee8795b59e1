// A run's first contact with a destination on a file server.

import { isStoreWide } from '../../../model/ferry-error.ts';
import { ROOT } from '../../../model/relative-path.ts';
import type { ProbeResult } from '../../contract/store.ts';
import { makeDirectoryIfAbsent } from '../destination-directories.ts';
import type { FileSystem } from '../file-system.ts';
import { FolderOperations, type FileOperation } from '../operation.ts';
import { probeWrites, type WriteProbeOptions } from '../write-probe.ts';

/** Makes the job's folder if it is missing, and writes test files there. */
export async function probeServerDestination(
  fileSystem: FileSystem,
  prefix: string,
  options: WriteProbeOptions,
  signal: AbortSignal,
): Promise<ProbeResult> {
  const keepsModes = options.keepsModes === true;
  const operation = new FolderOperations(prefix).on('make the directory', ROOT);
  await makeWithAncestors(fileSystem, operation, signal);
  const ownsTop = keepsModes && (await makePrivateIfEmpty(fileSystem, operation, signal));
  // A server may refuse every request that names a mode, so a job that keeps no modes sends none.
  const result = await probeWrites(fileSystem, prefix, { ...options, testsModes: keepsModes }, signal);
  const { needsSwap, foldsNames, fixedAccess, keepsTimes, lacksResume } = result;
  return {
    profile: { needsSwap, foldsNames, fixedAccess, ownsTop, keepsTimes, lacksResume },
    warnings: keepsTimes ? [] : ['the destination does not keep times, so each copy has the time of its upload'],
  };
}

/** A server takes the full `path` of an operation, so that alone is changed to reach the folders above the job's. */
async function makeWithAncestors(fileSystem: FileSystem, operation: FileOperation, signal: AbortSignal): Promise<void> {
  if ((await fileSystem.stat(operation, signal))?.kind === 'directory') return;
  const slash = operation.path.lastIndexOf('/');
  if (slash > 0) await makeWithAncestors(fileSystem, { ...operation, path: operation.path.slice(0, slash) }, signal);
  await makeDirectoryIfAbsent(fileSystem, operation, { isPrivate: false }, signal);
}

/** Returns true if the folder was empty and has become private. It then belongs to this job alone. */
async function makePrivateIfEmpty(
  fileSystem: FileSystem,
  operation: FileOperation,
  signal: AbortSignal,
): Promise<boolean> {
  if (fileSystem.changeDirectoryMode === undefined || operation.path === '/') return false;
  try {
    for await (const { entries } of fileSystem.list(operation, undefined, signal)) {
      if (entries.length > 0) return false;
    }
    await fileSystem.changeDirectoryMode(operation, () => 0o700, signal);
    return true;
  } catch (error) {
    if (isStoreWide(error)) throw error;
    // A folder that the job may not list or change belongs to someone else.
    return false;
  }
}
