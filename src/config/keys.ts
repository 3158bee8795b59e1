// The table of keys for job files. Parsing, messages, encryption, `update` and docs/keys.md all follow from it. The
// keys of each store are in store-keys.ts, and those of `sys.properties` are in system-keys.ts.

import { usageError } from '../model/ferry-error.ts';
import { PRESERVE_VALUES } from '../model/metadata.ts';
import { CUT_OVER_DEFAULTS, PRIORITIES, RESTORE_DEFAULTS } from '../model/job.ts';
import { STORES } from '../model/store-types.ts';
import { KIB } from '../model/units.ts';
import { inert, key, live, repeated, sameRow, type KeyTable } from './key.ts';
import { cronOf } from './schedule/cron.ts';
import { expandMacros } from './schedule/macros.ts';
import { searchMatcher } from './selection/patterns.ts';
import type { SettingsFile } from './settings-file.ts';
import { SIDED_KEYS } from './store-keys.ts';
import {
  bandwidth,
  cap,
  choice,
  dailySpan,
  flag,
  integer,
  jobName,
  label,
  listOf,
  percentage,
  size,
  timeZone,
  unixSeconds,
} from './values.ts';

const VENDOR_APIS = "ossimport uses this with the vendors' own interfaces.";

const STORE_LIST = STORES.map((name) => `\`${name}\``).join(', ');
const PATTERN = {
  mayMeanQuotes: true,
  isVerbatim: true,
  warn: (pattern: string) =>
    pattern.includes('\\\\') ? 'is taken as typed, so \\\\ matches a backslash; for a dot write \\.' : undefined,
};

function regex(value: string): string {
  searchMatcher(expandMacros(value, 0, 'UTC'));
  return value;
}

function kmsKeyId(value: string): string {
  if (/^[!-~]+$/.test(value)) return value;
  throw usageError(`${JSON.stringify(value)} is not the id, the ARN or the alias of a key`);
}

export const JOB_KEYS = {
  jobName: {
    ...key(jobName, 'The name of the job: 3 to 63 of `a-z 0-9 - _`, not starting with `-` or `_`. It is required.'),
    warn: (name) => (/^[a-z0-9_-]{3,63}$/.test(name) ? undefined : 'is best kept to lower case and 63 characters'),
  },
  jobType: key(
    choice('import', 'audit'),
    '`import` copies. `audit` compares the source with the destination, and writes nothing.',
    'import',
  ),
  srcType: key(choice(...STORES, 'http'), `The kind of source: ${STORE_LIST} or \`http\`. It is required.`),
  srcPrefix: key(
    String,
    'The folder to copy, or the prefix of the object keys. `srcPrefix + x` is copied to `destPrefix + x`.',
  ),
  destType: key(
    choice(...STORES),
    'The kind of destination: any value of `srcType` except `http`. If unset, it is `local`.',
  ),
  destPrefix: key(
    String,
    'The folder to copy into, which is created if it is missing, or the prefix of the object keys.',
  ),
  ...SIDED_KEYS,
  httpListFilePath: { ...key(String, 'The file that lists the URLs, for `srcType=http`.'), isVerbatim: true },
  httpPrefixColumn: key(integer(1), 'The column of that list that holds the start of each URL.', '1'),
  relativePathColumn: key(
    integer(1),
    'The column that holds the rest of each URL, which is also the path of the copy.',
    '2',
  ),
  storageClass: key(
    label,
    'The storage class of copies in a bucket, as the store names it, such as `STANDARD_IA`, `IA` or `Cool`. ' +
      '`keep` gives each copy the class of its source.',
  ),
  isServerSideEncryption: key(
    flag,
    "Asks S3 or OSS to encrypt the copies: with the bucket's own KMS key if it has one, and otherwise with AES256.",
    'false',
  ),
  destKmsKeyId: key(
    kmsKeyId,
    'The KMS key that S3 or OSS encrypts the copies with. In Azure, it is an encryption scope.',
  ),
  restoreArchived: live(
    key(flag, 'Asks the source to restore archived objects, and copies each once it can be read.', 'false'),
  ),
  restoreDays: live(
    key(integer(1), 'How many days S3 or OSS keeps a restored object readable.', String(RESTORE_DEFAULTS.restoreDays)),
  ),
  restoreTier: live(
    key(
      choice('Expedited', 'Standard', 'Bulk'),
      'How soon, and at what price, objects are restored: `Expedited`, `Standard` or `Bulk`.',
      RESTORE_DEFAULTS.restoreTier,
    ),
  ),
  serverSideCopy: live(
    key(flag, 'Between two buckets of one endpoint and login, has the server copy the objects.', 'true'),
  ),
  migrateVersions: key(
    flag,
    'Copies all versions of each object, oldest first. Both sides must be S3 or OSS buckets.',
    'false',
  ),
  srcOverflowPrefix: repeated(
    String,
    'A further folder that makes up one source with `srcPrefix`, as `destOverflowPrefix` has left it. It may be repeated.',
  ),
  destOverflowPrefix: live(
    repeated(
      String,
      'A folder that takes new files once the earlier folders have only `poolReserve` free. It may be repeated.',
    ),
  ),
  auditMode: key(
    choice('simple', 'general', 'detailed'),
    'How each copy is verified. `simple` checks its size, `general` its size, time and headers, and `detailed` ' +
      'also its content. If unset, it is `general`, or `detailed` in an audit job.',
  ),
  isAuditAfterImport: key(flag, 'With `false`, only the size of each copy is verified.', 'true'),
  lastModify: key(
    unixSeconds,
    'For files changed after this Unix time, only the size is verified. 0 means no such time.',
    '0',
  ),
  isSkipExistFile: key(flag, 'Skips a file whose copy has the same size and is not older.', 'false'),
  overwriteMode: live(
    key(
      choice('always', 'never', 'ifNewer'),
      'When an existing file is replaced: `always`, `never` or `ifNewer`. `ifNewer` replaces it if the source is ' +
        'newer, or is equally old but has another size or Content-Type. If unset, it is like `always`, but a copy ' +
        'that someone has changed goes to the trash first, and a file of another job is not replaced.',
    ),
  ),
  onSourceDelete: live(
    key(
      choice('ask', 'keep', 'trash'),
      'What to do with a copy that the source no longer has. `trash` moves it to the trash, and follows renames. ' +
        "`keep` leaves it. `ask` leaves it, and makes the job's last run fail.",
      CUT_OVER_DEFAULTS.onSourceDelete,
    ),
  ),
  onExtra: live(
    key(
      choice('keep', 'trash'),
      'What to do with any other file that only the destination has: `keep` or `trash`.',
      CUT_OVER_DEFAULTS.onExtra,
    ),
  ),
  maxDeletePercent: live(
    key(
      percentage,
      "A run waits for `resume --accept` if it would trash more than this share of the job's files and more than " +
        '100 files, or all of them.',
      String(CUT_OVER_DEFAULTS.maxDeletePercent),
    ),
  ),
  closingCheck: live(
    key(
      flag,
      "Ends the job's last run with a comparison of both sides. Set it to `false` if a reader takes files away " +
        'from the destination.',
      String(CUT_OVER_DEFAULTS.closingCheck),
    ),
  ),
  symlinks: live(
    key(
      choice('skip', 'follow', 'preserve'),
      'What to do with symbolic links: `skip`, `follow` or `preserve`. If unset, it is `preserve`.',
    ),
  ),
  isAllowSymbolicLink: key(flag, '`true` makes `follow` the default of `symlinks`.', 'false'),
  preserve: live(
    key(
      listOf(choice(...PRESERVE_VALUES, 'times')),
      'What a copy keeps: a list of `mode`, `owner`, `acl`, `xattr`, `hardlinks`, `sparse`, `setid` and `tags`, or `none`. If ' +
        'unset, ferry keeps all that both stores and the credentials allow. Times are always kept.',
    ),
  ),
  ownerMap: live(
    key(
      String,
      'A file of `user FROM TO` and `group FROM TO` lines, by name or number, that gives copies other owners.',
    ),
  ),
  manifest: live(
    key(
      flag,
      'Writes a manifest of the copies to `.ferry/manifest/` at the destination. If unset, it is `true` for a ' +
        'destination in `storagePools`, and with `pack=tar`.',
    ),
  ),
  srcManifest: key(
    choice('use', 'ignore'),
    "With `use`, the source's files are checked against its manifests, and get their metadata from them. `ignore` " +
      'copies the source as it lies.',
    'use',
  ),
  pack: key(
    choice('tar', 'off'),
    'With `tar`, small files go into tar files at the destination, and the manifest says where each one lies. If unset, it ' +
      'is `off`.',
  ),
  packBelow: key(
    size(1),
    'With `pack=tar`, the size from which a file gets a copy of its own, up to 4m. If unset, it is 1m.',
  ),

  includeRegex: {
    ...repeated(
      regex,
      'Takes only files whose whole source path contains a match of this RE2 pattern. It may be repeated, and ' +
        'then one match is enough.',
    ),
    ...PATTERN,
  },
  excludeRegex: {
    ...repeated(
      regex,
      'Leaves out files whose whole source path contains a match, even if `includeRegex` takes them. It may be ' +
        'repeated.',
    ),
    ...PATTERN,
  },
  fileFilter: { ...key(String, 'The file names to take, such as `*.csv,*.txt`.'), ...PATTERN },
  pathFilter: { ...key(String, 'The directories to take, with everything below them.'), ...PATTERN },
  filterType: key(
    choice('wildcard', 'regex'),
    'How `fileFilter` and `pathFilter` are read: as a list of `wildcard` patterns, or as one `regex`.',
    'wildcard',
  ),
  modifiedFrom: key(String, 'Takes files that were changed at or after this time.'),
  modifiedTo: key(String, 'Takes files that were changed at or before this time. A date includes that whole day.'),
  modifiedBefore: key(String, 'Takes files that were changed before this time.'),
  importSince: key(unixSeconds, 'The first run takes only files that were changed after this Unix time.', '0'),
  minAge: key(integer(0), 'Files that were changed fewer than this many seconds ago are left for a later run.', '0'),

  isIncremental: key(flag, 'Makes later runs, which copy what is new, has changed or has failed.', 'false'),
  incrementalModeInterval: live(
    key(integer(0), 'The seconds from the end of one run to the start of the next. The minimum is 900.', '86400'),
  ),
  repeatCount: live(
    key(integer(0), 'How many runs an incremental job makes, including the first. If unset, there is no limit.'),
  ),
  changeFeed: live(
    key(
      choice('auto', 'off'),
      "With `auto`, a later run from `hdfs://` reads the NameNode's edit stream in place of a scan, if its login may. " +
        'With `off`, each run scans.',
      'auto',
    ),
  ),
  follow: live(key(flag, 'Makes an incremental job from `hdfs://` apply each change as it comes.', 'false')),
  schedule: live(
    key(
      cronOf,
      'When runs start: `hourly`, `daily 10`, `weekly MON,WED 10`, or cron with six fields. Starts must be at ' +
        'least an hour apart.',
    ),
  ),
  maxRuns: live(key(integer(1), 'How many runs a scheduled or incremental job makes. If unset, there is no limit.')),
  startAt: live(key(String, 'No run starts by itself before this time.')),
  runWindow: live(key(dailySpan, 'The hours of each day in which the job may work, such as `22:00-06:00`.')),
  timeZone: live(
    key(
      timeZone,
      "The zone for times, schedules and macros, such as `Asia/Shanghai`. If unset, it is the machine's zone.",
    ),
  ),

  priority: live(key(choice(...PRIORITIES), "The job's priority: `HIGH`, `NORMAL` or `LOW`.", 'NORMAL')),
  maxBandwidth: live(
    key(
      cap(bandwidth),
      "The job's limit in bytes a second, such as `50m`, or in bits a second, such as `400Mbps`.",
      'off',
    ),
  ),
  maxFilesPerSecond: live(key(cap(integer(1)), 'The most files that the job starts in a second.', 'off')),
  concurrentTasks: live(key(cap(integer(1)), 'The most tasks that the job runs at once.', 'off')),
  reportPush: key(flag, "Also writes each run's report to the destination.", 'false'),
  logPush: key(
    choice('none', 'all', 'errors'),
    'Which lines go to the `drs_import_*` logs: `none`, `all` or `errors`.',
    'none',
  ),

  taskObjectCountLimit: key(
    integer(1),
    'The most entries in a task. If unset, it is 2,000. A value above 10,000 acts as 10,000.',
  ),
  taskObjectSizeLimit: key(
    size(1),
    'The most bytes in a task, unless the task is a single file. If unset, it is 128 MiB.',
  ),
  scanThreadCount: key(
    integer(1),
    'How many directories are listed at once, up to 64. If unset, ferry chooses for the store.',
  ),
  maxMultiThreadScanDepth: key(integer(1), 'Below this depth, each subtree is listed one directory at a time.'),
  multipartUploadThreshold: key(
    size(1),
    'Larger files are copied in parts, several at once. If unset, it is 128 MiB, or 16 MiB for a bucket.',
  ),
  multipartUploadPartSize: key(
    size(100 * KIB),
    'The size of those parts. If unset, it is 64 MiB, or 8 MiB for a bucket.',
  ),
  uploadThreadNumPerLargeFile: key(
    integer(1),
    'How many parts of one file are in flight, up to 16. If unset, ferry chooses for the store.',
  ),

  appId: key(String, "For a source in COS, the account's APPID, if `srcBucket` does not end with it."),
  ...sameRow(['cdnDomain', 'getObjectMetaMode'], inert(VENDOR_APIS)),
  isDownloadFromCdn: inert(VENDOR_APIS, 'is ignored: ferry reads from the source itself'),
  isUseExpressTunnel: inert("This configures ossimport's express tunnel.", 'is ignored: ferry has no express tunnel'),
  'expressTunnel*': inert("This configures ossimport's express tunnel."),
} satisfies KeyTable;

export type JobFile = SettingsFile<typeof JOB_KEYS>;
