// Makes the job that `copy` runs, from two addresses.

import { createHash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { keysOfAddress } from '../../config/copy-argument.ts';
import { usageError } from '../../model/ferry-error.ts';
import { describeLocation, fileServerUserOf, type Location } from '../../model/location.ts';
import { pathFrom } from '../../model/relative-path.ts';
import type { Context } from '../context.ts';
import { runIsolated } from '../isolated/run-isolated.ts';
import { callerOf, settingsFromKeys, sourceOnlySettings } from './job-files.ts';
import type { RunRequest } from './run.ts';

const DEFAULT_NAME = 'copy';
const LOOK_UP_TIMEOUT_MS = 60_000;

/** The job's name is a hash of its source and destination, so the same command finds the same job again. */
export async function copyRequest(
  context: Context,
  from: string,
  to: string,
  overrides: readonly string[],
): Promise<RunRequest> {
  const { workingDirectory } = context.home;
  const caller = callerOf(context, overrides);
  const sourceKeys = await sourceKeysOf(context, from, overrides);
  const keys = [`jobName=${DEFAULT_NAME}`, ...sourceKeys, ...keysOfAddress('dest', to, caller), ...overrides];
  const settings = settingsFromKeys(context, keys);
  const { source, destination } = settings;
  const { srcFile } = settings.filters;
  if (source.type === 'local' && srcFile === undefined && `${workingDirectory}/`.startsWith(source.prefix)) {
    throw usageError(
      `ferry would keep its records inside the source, in ${workingDirectory}; set FERRY_HOME to another folder`,
    );
  }
  const hash = createHash('sha256').update(JSON.stringify([source, destination].map(identityOf)) + (srcFile ?? ''));
  const name = settings.name === DEFAULT_NAME ? `${DEFAULT_NAME}-${hash.digest('hex').slice(0, 8)}` : settings.name;
  return { settings: { ...settings, name }, overrides: keys };
}

/** An address that names a single file gives its folder as the source, and its name as `srcFile`. */
async function sourceKeysOf(context: Context, from: string, overrides: readonly string[]): Promise<string[]> {
  const caller = callerOf(context, overrides);
  const asFolder = keysOfAddress('src', from, caller);
  const [, folder = './', name] = /^((?:\w+:\/\/[^/]*)?.*\/)?([^/]+)$/s.exec(from) ?? [];
  if (name === undefined || /^\.\.?$/.test(name) || folder.endsWith('://')) return asFolder;
  const asFile = [...keysOfAddress('src', folder, caller), `srcFile=${name}`];
  if (!from.includes('://')) return isLocalFile(resolve(caller.directory, from)) ? asFile : asFolder;
  const settings = sourceOnlySettings(context, [...asFile, ...overrides]);
  // If the store does not answer, the job will say so.
  const isFile =
    settings !== undefined &&
    (await runIsolated(from, LOOK_UP_TIMEOUT_MS, (helper) => helper.call('isOnlyFile', settings, pathFrom(name))).catch(
      () => false,
    ));
  return isFile ? asFile : asFolder;
}

export function isLocalFile(path: string): boolean {
  return existsSync(path) && !statSync(path).isDirectory();
}

function identityOf(location: Location): unknown {
  return [describeLocation(location), fileServerUserOf(location)];
}
