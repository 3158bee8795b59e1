// Makes the job that `copy` runs, from two addresses.

import { createHash } from 'node:crypto';
import { keysOfAddress } from '../../config/copy-argument.ts';
import { usageError } from '../../model/ferry-error.ts';
import { describeLocation, fileServerUserOf, type Location } from '../../model/location.ts';
import type { Context } from '../context.ts';
import { callerOf, settingsFromKeys, type Overrides } from './job-files.ts';
import type { RunRequest } from './run.ts';

const DEFAULT_NAME = 'copy';

/** The job's name is a hash of its source and destination, so the same command finds the same job again. */
export function copyRequest(context: Context, from: string, to: string, overrides: Overrides): RunRequest {
  const { workingDirectory } = context.home;
  const caller = callerOf(context, overrides);
  const keys = [
    `jobName=${DEFAULT_NAME}`,
    ...keysOfAddress('src', from, caller),
    ...keysOfAddress('dest', to, caller),
    ...overrides,
  ];
  const settings = settingsFromKeys(context, keys);
  const { source, destination } = settings;
  if (source.type === 'local' && `${workingDirectory}/`.startsWith(source.prefix)) {
    throw usageError(
      `ferry would keep its records inside the source, in ${workingDirectory}; set FERRY_HOME to another folder`,
    );
  }
  const hash = createHash('sha256').update(JSON.stringify([source, destination].map(identityOf)));
  const name = settings.name === DEFAULT_NAME ? `${DEFAULT_NAME}-${hash.digest('hex').slice(0, 8)}` : settings.name;
  return { settings: { ...settings, name }, overrides: keys };
}

function identityOf(location: Location): unknown {
  return [describeLocation(location), fileServerUserOf(location)];
}
