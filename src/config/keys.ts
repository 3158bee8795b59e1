// The one table of keys. Parsing, messages and docs/keys.md all come from it.

import { KIB } from '../model/units.ts';
import { flowLimiter } from './flow-limiter.ts';
import { each, inert, key, unbuilt, type KeyTable } from './key.ts';
import { choice, flag, integer, jobName, size, text, unixSeconds } from './values.ts';

const REMOTE_STORES = ['oss', 's3', 'sftp', 'ftp', 'azure', 'obs', 'cos', 'bos', 'ks3', 'qiniu', 'youpai'] as const;
const OTHER_STORES = 'for other kinds of store';

export const JOB_KEYS = {
  jobName: {
    ...key(jobName, '3 to 63 of `a-z 0-9 - _`, not starting with `-` or `_`. Required'),
    warn: (name) => (/^[a-z0-9_-]{3,63}$/.test(name) ? undefined : 'is best kept to lower case and 63 characters'),
  },
  srcType: key(choice('local', 'hdfs', 'http', ...REMOTE_STORES), '`local` or `hdfs`. Required'),
  srcDomain: key(String, 'HDFS: the RPC address, `hdfs://HOST:8020`. Several NameNodes are comma-separated'),
  srcAccessKey: key(String, 'HDFS: the user to read as (the login name if unset). Takes `${env:NAME}`'),
  srcPrefix: key(text, 'The folder to copy. `srcPrefix + x` goes to `destPrefix + x`. Required'),
  destType: key(choice('local', 'hdfs', ...REMOTE_STORES), '`local`, which is the default unless `destBucket` is set'),
  destBucket: key(String, 'Makes `oss` the default `destType`; otherwise unused'),
  destPrefix: key(text, 'The folder to copy into, which is made if missing. Required'),
  auditMode: key(
    choice('simple', 'general', 'detailed'),
    '`simple` checks the size of each copy, `general` its size and time, and `detailed` also reads it back',
    'general',
  ),
  isAuditAfterImport: key(flag, '`false` leaves only the size check', 'true'),
  lastModify: key(unixSeconds, 'Files changed after this Unix time get only the size check. 0 audits all', '0'),
  isSkipExistFile: key(flag, 'Skip a file whose copy has the same size and is not older', 'false'),
  taskObjectCountLimit: key(integer(1), 'Most entries in a task. Unset, 2,000; above 10,000 it acts as 10,000'),
  taskObjectSizeLimit: key(size(1), 'Most bytes in a task, unless it is a single file. Unset, 128 MiB'),
  scanThreadCount: key(integer(1), 'Directories listed at once, up to 64. Unset, chosen for the store'),
  maxMultiThreadScanDepth: key(integer(1), 'Below this depth, each subtree is listed one directory at a time'),
  multipartUploadThreshold: key(size(1), 'Files above this size are read in parts, several at once. Unset, 128 MiB'),
  multipartUploadPartSize: key(size(100 * KIB), 'The size of those parts. Unset, 64 MiB'),
  uploadThreadNumPerLargeFile: key(integer(1), 'Parts of one file in flight, up to 16. Unset, chosen for the store'),

  jobType: unbuilt('audit jobs', 'import'),
  overwriteMode: unbuilt('other overwrite policies', 'always'),
  ...each(['includeRegex', 'excludeRegex', 'fileFilter', 'pathFilter'], unbuilt('name filters')),
  ...each(['modifiedFrom', 'modifiedTo', 'modifiedBefore'], unbuilt('time filters')),
  ...each(['importSince', 'minAge'], unbuilt('time filters', '0')),
  isIncremental: unbuilt('incremental runs', 'false'),
  ...each(['schedule', 'startAt', 'runWindow'], unbuilt('schedules')),
  priority: unbuilt('priorities', 'NORMAL'),
  ...each(['maxBandwidth', 'maxFilesPerSecond', 'concurrentTasks'], unbuilt('caps in the job file', 'off')),
  isAllowSymbolicLink: unbuilt('copying of symbolic links', 'false'),
  symlinks: unbuilt('copying of symbolic links', 'skip'),
  preserve: unbuilt('copying of modes and owners'),
  destOverflowPrefix: unbuilt('overflow folders'),
  reportPush: unbuilt('reports', 'false'),
  logPush: unbuilt('log push', 'none'),
  ...each(['srcCharset', 'destCharset'], unbuilt('conversion of names', 'utf-8', 'utf8')),
  ...each(['srcMaxConnections', 'destMaxConnections'], unbuilt('connection caps')),
  srcSessionToken: key(String, 'Refused for HDFS, where it would be a delegation token; otherwise unused'),

  ...each(['incrementalModeInterval', 'repeatCount'], inert('for incremental runs')),
  ...each(['maxRuns', 'timeZone', 'filterType'], inert('for schedules and filters')),
  ...each(
    ['srcBucket', 'srcSecretKey', 'destDomain', 'destAccessKey', 'destSecretKey', 'destSessionToken'],
    inert(OTHER_STORES),
  ),
  ...each(['srcRegion', 'srcCredentialsFile', 'srcProfile', 'srcPrivateKeyFile', 'srcHostKey'], inert(OTHER_STORES)),
  ...each(['destRegion', 'destCredentialsFile', 'destProfile', 'destPrivateKeyFile'], inert(OTHER_STORES)),
  ...each(['destHostKey', 'srcCaFile', 'destCaFile'], inert(OTHER_STORES)),
  ...each(['httpListFilePath', 'httpPrefixColumn', 'relativePathColumn', 'storageClass'], inert(OTHER_STORES)),
  ...each(['appId', 'cdnDomain', 'getObjectMetaMode'], inert(OTHER_STORES)),
  isServerSideEncryption: inert(OTHER_STORES, 'is for object stores; files in a local folder are not encrypted'),
  migrateVersions: inert(OTHER_STORES, 'is for object stores; this source has one version of each file'),
  isDownloadFromCdn: inert(OTHER_STORES, 'is ignored: ferry reads from the source itself'),
  isUseExpressTunnel: inert("for ossimport's express tunnel", 'is ignored: ferry has no express tunnel'),
  'expressTunnel*': inert("for ossimport's express tunnel"),
} satisfies KeyTable;

export const SYSTEM_KEYS = {
  workingDir: key(text, 'Where state and logs are kept, starting at the home', 'workdir'),
  ledgerDir: key(text, 'Where the ledger is kept. Unset, the working directory, or a local disk if that is a mount'),
  workerTaskThreadNum: {
    ...key(integer(1), 'Most files that the worker has in flight, over all jobs. Unset, chosen for each store'),
    aliases: ['slaveTaskThreadNum'],
  },
  jobNetFlowLimiter: key(flowLimiter, 'Bandwidth limits by time of day: `NAME,HHmmss:HHmmss:BYTES_PER_SECOND,…;…`'),
  'workerMaxThroughput(KB/s)': {
    ...key(integer(0), 'A cap on the worker at all hours, in units of 1,024 bytes a second. 0 for none', '0'),
    aliases: ['slaveMaxThroughput(KB/s)'],
  },
  workerRecordMd5: {
    ...key(flag, "Log each file's MD5 in place of its CRC32C", 'false'),
    aliases: ['slaveRecordMd5'],
  },
  maxRunningJobs: key(integer(1), 'Jobs that run at once. The rest wait, oldest first', '10'),

  maxConcurrentTasks: unbuilt('a cap on tasks'),
  storagePools: unbuilt('storage pools'),
  ledgerUrl: unbuilt('a shared ledger'),
  httpListen: unbuilt('the dashboard'),
  notifyCommand: unbuilt('notifications'),
  slsEndpoint: unbuilt('log push'),

  poolReserve: inert('for storage pools'),
  workerUserName: { ...inert('for several machines'), aliases: ['slaveUserName', 'workerUser'] },
  workerPassword: { ...inert('for several machines'), aliases: ['slavePassword'] },
  ...each(['privateKeyFile', 'sshPort', 'ledgerSecret'], inert('for several machines')),
  httpToken: inert('for the dashboard'),
  ...each(['uid', 'region', 'slsAccessKey', 'slsSecretKey'], inert('for reports and log push')),
  ...each(['dispatcherThreadNum', 'javaHeapMaxSize'], inert("for ossimport's own processes")),
  workerAbortWhenUncatchedException: {
    ...inert("for ossimport's own processes", 'is ignored: a file that fails is recorded, and the rest are copied'),
    aliases: ['slaveAbortWhenUncatchedException'],
  },
} satisfies KeyTable;
