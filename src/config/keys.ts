// The one table of keys. Parsing, messages and docs/keys.md all come from it.

import { PRESERVE_VALUES } from '../model/access.ts';
import { PRIORITIES } from '../model/job.ts';
import { KIB } from '../model/units.ts';
import { listenAddress } from './addresses.ts';
import { flowLimiter } from './flow-limiter.ts';
import { each, inert, key, live, password, repeated, type KeyTable } from './key.ts';
import { STORES } from './providers.ts';
import { cronOf } from './schedule/cron.ts';
import { expandMacros } from './schedule/macros.ts';
import { searcher } from './selection/patterns.ts';
import type { SettingsFile } from './settings-file.ts';
import { SIDED_KEYS } from './store-keys.ts';
import {
  absoluteFolder,
  bandwidth,
  cap,
  choice,
  dailySpan,
  flag,
  integer,
  jobName,
  label,
  listOf,
  reserve,
  size,
  timeZone,
  unixSeconds,
} from './values.ts';

const VENDOR_APIS = "for ossimport's use of vendors' own interfaces";

const PATTERN = {
  mayMeanQuotes: true,
  isVerbatim: true,
  warn: (pattern: string) =>
    pattern.includes('\\\\') ? 'is taken as typed, so \\\\ matches a backslash; for a dot write \\.' : undefined,
};

function regex(value: string): string {
  searcher(expandMacros(value, 0, 'UTC'));
  return value;
}

export const JOB_KEYS = {
  jobName: {
    ...key(jobName, '3 to 63 of `a-z 0-9 - _`, not starting with `-` or `_`. Required'),
    warn: (name) => (/^[a-z0-9_-]{3,63}$/.test(name) ? undefined : 'is best kept to lower case and 63 characters'),
  },
  jobType: key(choice('import', 'audit'), '`audit` compares the two ends, and writes nothing', 'import'),
  srcType: key(choice(...STORES, 'http'), `${STORES.map((name) => `\`${name}\``).join(', ')} or \`http\`. Required`),
  srcPrefix: key(String, 'The folder to copy, or the start of the keys. `srcPrefix + x` goes to `destPrefix + x`'),
  destType: key(choice(...STORES), 'The same, but for `http`. Unset, `local`'),
  destPrefix: key(String, 'The folder to copy into, which is made if missing, or the start of the keys'),
  ...SIDED_KEYS,
  httpListFilePath: { ...key(String, 'For `http`: the list of URLs'), isVerbatim: true },
  httpPrefixColumn: key(integer(1), "The list's column with the start of the URL", '1'),
  relativePathColumn: key(integer(1), 'Its column with the rest, which names the copy', '2'),
  storageClass: key(label, "Of copies in a bucket, in the store's own words, such as `STANDARD_IA`, `IA` or `Cool`"),
  isServerSideEncryption: key(flag, 'Ask S3 or OSS to encrypt copies with AES256', 'false'),
  migrateVersions: key(flag, 'Between S3 and OSS buckets, copy all versions, oldest first', 'false'),
  destOverflowPrefix: live(
    repeated(String, 'A folder for new files once those before it are down to `poolReserve`. May be repeated'),
  ),
  auditMode: key(
    choice('simple', 'general', 'detailed'),
    '`simple` checks the size of each copy, `general` its size, time and headers, and `detailed` also its content. ' +
      'Unset, `general`, or `detailed` in an audit job',
  ),
  isAuditAfterImport: key(flag, '`false` leaves only the size check', 'true'),
  lastModify: key(unixSeconds, 'Files changed after this Unix time get only the size check. 0 audits all', '0'),
  isSkipExistFile: key(flag, 'Skip a file whose copy has the same size and is not older', 'false'),
  overwriteMode: key(
    choice('always', 'never', 'ifNewer'),
    '`always`, `never`, or `ifNewer`: if the source is newer, or as old but of another size or Content-Type',
    'always',
  ),
  symlinks: live(key(choice('skip', 'follow', 'preserve'), '`skip`, `follow` or `preserve`. Unset, `preserve`')),
  isAllowSymbolicLink: key(flag, '`true` makes `follow` the default of `symlinks`', 'false'),
  preserve: live(
    key(
      listOf(choice(...PRESERVE_VALUES, 'times')),
      'A list of `mode`, `owner` and `setid`, or `none`. Unset, each that both ends and the login allow. Times are always kept',
    ),
  ),

  includeRegex: {
    ...repeated(regex, 'RE2, searched in the whole source path. May be repeated; any admits'),
    ...PATTERN,
  },
  excludeRegex: { ...repeated(regex, 'The same; any leaves a file out, whatever admits it'), ...PATTERN },
  fileFilter: { ...key(String, 'File names to take, such as `*.csv,*.txt`'), ...PATTERN },
  pathFilter: { ...key(String, 'Directories to take, with all beneath them'), ...PATTERN },
  filterType: key(choice('wildcard', 'regex'), 'Of those two: a list of `wildcard`s, or one `regex`', 'wildcard'),
  modifiedFrom: key(String, 'Take files changed at or after this time'),
  modifiedTo: key(String, 'Take files changed at or before this time. A date takes that whole day'),
  modifiedBefore: key(String, 'Take files changed before this time'),
  importSince: key(unixSeconds, 'In the first run, take files changed after this Unix time', '0'),
  minAge: key(integer(0), 'Leave files that are younger, in seconds, for a later run', '0'),

  isIncremental: key(flag, 'Later runs copy what is new or changed, and what failed', 'false'),
  incrementalModeInterval: live(key(integer(0), "Seconds from a run's end to the next start, at least 900", '86400')),
  repeatCount: live(key(integer(0), 'Runs of an incremental job, the first included. Unset, endless')),
  schedule: live(key(cronOf, '`hourly`, `daily 10`, `weekly MON,WED 10` or six-field cron, at least an hour apart')),
  maxRuns: live(key(integer(1), 'Runs of a scheduled or incremental job. Unset, endless')),
  startAt: live(key(String, 'No run starts by itself before this time')),
  runWindow: live(key(dailySpan, 'Work only at these hours of each day, such as `22:00-06:00`')),
  timeZone: live(key(timeZone, "For times, schedules and macros, such as `Asia/Shanghai`. Unset, the machine's")),

  priority: live(key(choice(...PRIORITIES), '`HIGH`, `NORMAL` or `LOW`', 'NORMAL')),
  maxBandwidth: live(key(cap(bandwidth), 'Bytes a second, such as `50m`, or bits, such as `400Mbps`', 'off')),
  maxFilesPerSecond: live(key(cap(integer(1)), 'Files begun in a second', 'off')),
  concurrentTasks: live(key(cap(integer(1)), 'Tasks at once', 'off')),
  reportPush: key(flag, "Also put each run's report at the destination", 'false'),
  logPush: key(choice('none', 'all', 'errors'), '`all` or `errors` go to the `drs_import_*` logs', 'none'),

  taskObjectCountLimit: key(integer(1), 'Most entries in a task. Unset, 2,000; above 10,000 it acts as 10,000'),
  taskObjectSizeLimit: key(size(1), 'Most bytes in a task, unless it is a single file. Unset, 128 MiB'),
  scanThreadCount: key(integer(1), 'Directories listed at once, up to 64. Unset, chosen for the store'),
  maxMultiThreadScanDepth: key(integer(1), 'Below this depth, each subtree is listed one directory at a time'),
  multipartUploadThreshold: key(
    size(1),
    'Files above this size move in parts, several at once. Unset, 128 MiB, or 16 MiB to a bucket',
  ),
  multipartUploadPartSize: key(size(100 * KIB), 'The size of those parts. Unset, 64 MiB, or 8 MiB to a bucket'),
  uploadThreadNumPerLargeFile: key(integer(1), 'Parts of one file in flight, up to 16. Unset, chosen for the store'),

  ...each(['appId', 'cdnDomain', 'getObjectMetaMode'], inert(VENDOR_APIS)),
  isDownloadFromCdn: inert(VENDOR_APIS, 'is ignored: ferry reads from the source itself'),
  isUseExpressTunnel: inert("for ossimport's express tunnel", 'is ignored: ferry has no express tunnel'),
  'expressTunnel*': inert("for ossimport's express tunnel"),
} satisfies KeyTable;

export type JobFile = SettingsFile<typeof JOB_KEYS>;

const FROM_ENVIRONMENT = 'Takes `${env:NAME}`';

function ifGuessable(value: string): string | undefined {
  return value.length < 16 && !value.includes('${') ? 'is short enough to be guessed' : undefined;
}

export const SYSTEM_KEYS = {
  workingDir: key(String, 'Where state and logs are kept, starting at the home', 'workdir'),
  ledgerDir: key(String, 'Where the ledger is kept. Unset, the working directory, or a local disk if that is a mount'),
  workerTaskThreadNum: {
    ...key(integer(1), 'Most files that each worker has in flight, over all jobs. Unset, chosen for each store'),
    aliases: ['slaveTaskThreadNum'],
  },
  jobNetFlowLimiter: key(flowLimiter, 'Bandwidth limits by time of day: `NAME,HHmmss:HHmmss:BYTES_PER_SECOND,…;…`'),
  'workerMaxThroughput(KB/s)': {
    ...key(integer(0), 'A cap on each worker at all hours, in units of 1,024 bytes a second. 0 for none', '0'),
    aliases: ['slaveMaxThroughput(KB/s)'],
  },
  workerRecordMd5: {
    ...key(flag, "Log each file's MD5 in place of its CRC32C", 'false'),
    aliases: ['slaveRecordMd5'],
  },
  maxRunningJobs: key(integer(1), 'A job runs if fewer than this many of its priority or higher do', '10'),
  maxConcurrentTasks: key(
    integer(1),
    'Tasks at once, over all jobs and workers. Unset, two a core, and at least one a job',
  ),
  storagePools: key(
    listOf(absoluteFolder),
    'Comma-separated folders that are written to only while mounted, with room',
  ),
  poolReserve: key(reserve, 'The free space left on a pool or before an overflow folder: a share or a size', '2%'),
  uid: key(label, 'Names reports and the Simple Log Service project', '0'),
  region: key(label, 'Names that project'),
  slsEndpoint: key(
    String,
    'Where `logPush` sends its lines, such as `cn-hangzhou.log.aliyuncs.com`. HTTPS unless it says `http://`',
  ),
  slsAccessKey: {
    ...password("The access key id for that service. It takes `${env:NAME}`, from the tracker's environment."),
    secrecy: 'identifier',
  },
  slsSecretKey: password("The secret of that access key. It takes `${env:NAME}`, from the tracker's environment."),
  ledgerUrl: {
    ...key(String, `For several machines: \`postgres://USER:PASSWORD@HOST:PORT/DATABASE\`. ${FROM_ENVIRONMENT}`),
    secrecy: 'if-password',
    isVerbatim: true,
  },
  ledgerSecret: {
    ...password(`Encrypts jobs' logins in that ledger. The same on each machine. ${FROM_ENVIRONMENT}`),
    warn: ifGuessable,
  },
  workerUserName: {
    ...key(String, "The SSH user for the hosts in `conf/workers`. Unset, `ssh`'s own choice"),
    aliases: ['slaveUserName', 'workerUser'],
  },
  workerPassword: {
    ...password(`That user's password, or the passphrase of the key. ${FROM_ENVIRONMENT}`),
    aliases: ['slavePassword'],
  },
  privateKeyFile: key(String, "That user's key, starting at the home"),
  sshPort: key(integer(1), 'Of those hosts. Unset, `ssh` chooses, mostly 22'),
  httpListen: key(
    listenAddress,
    'Where the tracker serves the dashboard: `PORT` on loopback, or `HOST:PORT`. Unset, off',
  ),
  httpToken: {
    ...password(`Lets the dashboard make changes, and listen beyond loopback. ${FROM_ENVIRONMENT}`),
    warn: ifGuessable,
  },
  notifyCommand: {
    ...key(String, "Run by `sh` when a job is interrupted or a run ends, with the job's JSON on standard input"),
    isVerbatim: true,
    isCommand: true,
  },

  ...each(['dispatcherThreadNum', 'javaHeapMaxSize'], inert("for ossimport's own processes")),
  workerAbortWhenUncatchedException: {
    ...inert("for ossimport's own processes", 'is ignored: a file that fails is recorded, and the rest are copied'),
    aliases: ['slaveAbortWhenUncatchedException'],
  },
} satisfies KeyTable;
