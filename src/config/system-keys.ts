// The table of keys for `conf/sys.properties`.

import { listenAddress } from './addresses.ts';
import { flowLimiter } from './flow-limiter.ts';
import { inert, key, password, sameRow, type KeyTable } from './key.ts';
import { absoluteFolder, flag, integer, label, listOf, reserve } from './values.ts';

const FROM_ENVIRONMENT = 'It takes `${env:NAME}`.';
const OSSIMPORT_PROCESSES = "This tunes ossimport's own processes.";

function warnIfShort(value: string): string | undefined {
  return value.length < 16 && !value.includes('${') ? 'is short enough to be guessed' : undefined;
}

export const SYSTEM_KEYS = {
  workingDir: key(String, 'The folder for state and logs. A relative path starts at the home.', 'workdir'),
  ledgerDir: key(
    String,
    'The folder for the ledger. If unset, it is the working directory, or a folder on a local disk if the ' +
      'working directory is on a network mount.',
  ),
  workerTaskThreadNum: {
    ...key(
      integer(1),
      'The most files that each worker has in flight, over all jobs. If unset, ferry chooses for each store.',
    ),
    aliases: ['slaveTaskThreadNum'],
  },
  jobNetFlowLimiter: key(
    flowLimiter,
    'Limits bandwidth by the time of day: `NAME,HHmmss:HHmmss:BYTES_PER_SECOND,…;…`.',
  ),
  'workerMaxThroughput(KB/s)': {
    ...key(integer(0), 'Limits each worker at all hours, in units of 1,024 bytes a second. 0 means no limit.', '0'),
    aliases: ['slaveMaxThroughput(KB/s)'],
  },
  workerRecordMd5: {
    ...key(flag, "Logs each file's MD5 in place of its CRC32C.", 'false'),
    aliases: ['slaveRecordMd5'],
  },
  maxRunningJobs: key(
    integer(1),
    'A job runs only if fewer than this many jobs of its priority or higher are running.',
    '10',
  ),
  maxConcurrentTasks: key(
    integer(1),
    'The most tasks that run at once, over all jobs and workers. If unset, it is two for each core, and at ' +
      'least one for each job.',
  ),
  storagePools: key(
    listOf(absoluteFolder),
    'A comma-separated list of folders that ferry writes to only while they are mounted and have free space.',
  ),
  poolReserve: key(
    reserve,
    'The space that ferry leaves free in a pool, or in a folder before it overflows: a percentage or a size.',
    '2%',
  ),
  uid: key(label, 'The account id in the names of reports and of the Simple Log Service project.', '0'),
  region: key(label, 'The region in the name of that project.'),
  slsEndpoint: key(
    String,
    'Where `logPush` sends its lines, such as `cn-hangzhou.log.aliyuncs.com`. HTTPS is used unless the value ' +
      'starts with `http://`.',
  ),
  slsAccessKey: {
    ...password("The access key id for that service. It takes `${env:NAME}`, from the tracker's environment."),
    secrecy: 'identifier',
  },
  slsSecretKey: password("The secret of that access key. It takes `${env:NAME}`, from the tracker's environment."),
  ledgerUrl: {
    ...key(String, `The ledger of a fleet: \`postgres://USER:PASSWORD@HOST:PORT/DATABASE\`. ${FROM_ENVIRONMENT}`),
    secrecy: 'if-password',
    isVerbatim: true,
  },
  ledgerSecret: {
    ...password(
      `Encrypts the credentials of jobs in that ledger. It must be the same on each machine. ${FROM_ENVIRONMENT}`,
    ),
    warn: warnIfShort,
  },
  workerUserName: {
    ...key(String, 'The SSH user for the hosts in `conf/workers`. If unset, `ssh` chooses.'),
    aliases: ['slaveUserName', 'workerUser'],
  },
  workerPassword: {
    ...password(`That user's password, or the passphrase of \`privateKeyFile\`. ${FROM_ENVIRONMENT}`),
    aliases: ['slavePassword'],
  },
  privateKeyFile: key(String, "That user's private key. A relative path starts at the home."),
  sshPort: key(integer(1), 'The SSH port of those hosts. If unset, `ssh` chooses, which usually means 22.'),
  httpListen: key(
    listenAddress,
    'Where the tracker serves the dashboard: `PORT` on loopback, or `HOST:PORT`. If unset, there is no ' + 'dashboard.',
  ),
  httpToken: {
    ...password(`Lets the dashboard make changes, and listen on other addresses than loopback. ${FROM_ENVIRONMENT}`),
    warn: warnIfShort,
  },
  notifyCommand: {
    ...key(
      String,
      "A command that `sh` runs when a job is interrupted or a run ends. It gets the job's JSON on standard " +
        'input.',
    ),
    isVerbatim: true,
    isCommand: true,
  },

  ...sameRow(['dispatcherThreadNum', 'javaHeapMaxSize'], inert(OSSIMPORT_PROCESSES)),
  workerAbortWhenUncatchedException: {
    ...inert(OSSIMPORT_PROCESSES, 'is ignored: a file that fails is recorded, and the rest are copied'),
    aliases: ['slaveAbortWhenUncatchedException'],
  },
} satisfies KeyTable;
