import { createHash } from 'node:crypto';
import { keysOfAddress } from '../../config/end-address.ts';
import { usageError } from '../../model/ferry-error.ts';
import { describeLocation, type Location } from '../../model/location.ts';
import { checkedHome } from '../installation.ts';
import { callerWith, jobOfKeys, type Overrides } from '../job-files.ts';
import type { ExitCode } from '../output.ts';
import { runToTheEnd } from './run.ts';

const UNNAMED = 'copy';

/** The job is named after its two ends, so the same command finds it again. */
export async function copy(from: string, to: string, overrides: Overrides): Promise<ExitCode> {
  const [home, caller] = [await checkedHome(), callerWith(overrides)];
  const ends = [...keysOfAddress('src', from, caller), ...keysOfAddress('dest', to, caller)];
  const set = [`jobName=${UNNAMED}`, ...ends, ...caller.overrides];
  const settings = jobOfKeys(set);
  const { source, destination } = settings;
  if (source.type === 'local' && `${home.workingDirectory}/`.startsWith(source.prefix))
    throw usageError(
      `ferry would keep its records inside the source, in ${home.workingDirectory}; set FERRY_HOME to another folder`,
    );
  const hash = createHash('sha256').update(JSON.stringify([source, destination].map(identityOf)));
  const name = settings.name === UNNAMED ? `${UNNAMED}-${hash.digest('hex').slice(0, 8)}` : settings.name;
  return runToTheEnd(home, { ...settings, name }, { set });
}

/** On a server, each user may see other files under the same path. */
function identityOf(end: Location): unknown {
  return [describeLocation(end), end.type === 'sftp' || end.type === 'ftp' ? end.credentials.accessKey : undefined];
}
