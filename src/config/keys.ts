// The table of keys for job files. Parsing, messages, encryption, `update`, `show`, the dashboard's form and docs/keys.md
// all follow from it. The keys of `sys.properties` are in system-keys.ts.

import { usageError } from '../model/ferry-error.ts';
import { PRESERVE_VALUES } from '../model/metadata.ts';
import { CUT_OVER_DEFAULTS, PRIORITIES, RESTORE_DEFAULTS } from '../model/job.ts';
import { BUCKET_KINDS, STORES } from '../model/store-types.ts';
import { KIB } from '../model/units.ts';
import { FILTER_KEYS } from './filter-keys.ts';
import { inert, key, live, liveFromNextRun, onlyFor, repeated, sameRow, type KeyTable } from './key.ts';
import { SCHEDULE_KEYS } from './schedule-keys.ts';
import type { SettingsFile } from './settings-file.ts';
import { SIDED_KEYS } from './store-keys.ts';
import {
  bandwidth,
  cap,
  choice,
  flag,
  integer,
  jobName,
  label,
  listOf,
  percentage,
  size,
  unixSeconds,
} from './values.ts';

const VENDOR_APIS = "ossimport uses this with the vendors' own interfaces.";

const STORE_LIST = STORES.map((name) => `\`${name}\``).join(', ');

function kmsKeyId(value: string): string {
  if (/^[!-~]+$/.test(value)) return value;
  throw usageError(`${JSON.stringify(value)} is not the id, the ARN or the alias of a key`);
}

const IDENTITY_KEYS = {
  jobName: {
    ...key(jobName, 'The name of the job: 3 to 63 of `a-z 0-9 - _`, not starting with `-` or `_`. It is required.'),
    warn: (name) => (/^[a-z0-9_-]{3,63}$/.test(name) ? undefined : 'is best kept to lower case and 63 characters'),
  },
  jobType: key(
    choice('import', 'audit'),
    '`import` copies. `audit` compares the source with the destination, and writes nothing.',
    'import',
  ),
  priority: live(key(choice(...PRIORITIES), "The job's priority: `HIGH`, `NORMAL` or `LOW`.", 'NORMAL')),
} satisfies KeyTable;

const LOCATION_KEYS = {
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
  srcDomain: live(SIDED_KEYS.srcDomain),
  srcOverflowPrefix: onlyFor(
    ['local'],
    liveFromNextRun(
      repeated(
        String,
        'A further folder that makes up one source with `srcPrefix`, as `destOverflowPrefix` has left it. It may be repeated.',
      ),
    ),
  ),
  destOverflowPrefix: onlyFor(
    ['local'],
    live(
      repeated(
        String,
        'A folder that takes new files once the earlier folders have only `poolReserve` free. It may be repeated.',
      ),
    ),
  ),
  httpListFilePath: onlyFor(
    ['http'],
    { ...key(String, 'The file that lists the URLs, for `srcType=http`.'), isVerbatim: true },
    'src',
  ),
  httpPrefixColumn: onlyFor(
    ['http'],
    key(integer(1), 'The column of that list that holds the start of each URL.', '1'),
    'src',
  ),
  relativePathColumn: onlyFor(
    ['http'],
    key(integer(1), 'The column that holds the rest of each URL, which is also the path of the copy.', '2'),
    'src',
  ),
  appId: onlyFor(
    ['s3'],
    key(String, "For a source in COS, the account's APPID, if `srcBucket` does not end with it."),
    'src',
  ),
  restoreArchived: onlyFor(
    BUCKET_KINDS,
    live(key(flag, 'Asks the source to restore archived objects, and copies each once it can be read.', 'false')),
    'src',
  ),
  restoreDays: onlyFor(
    BUCKET_KINDS,
    live(
      key(
        integer(1),
        'How many days S3 or OSS keeps a restored object readable.',
        String(RESTORE_DEFAULTS.restoreDays),
      ),
    ),
    'src',
  ),
  restoreTier: onlyFor(
    BUCKET_KINDS,
    live(
      key(
        choice('Expedited', 'Standard', 'Bulk'),
        'How soon, and at what price, objects are restored: `Expedited`, `Standard` or `Bulk`.',
        RESTORE_DEFAULTS.restoreTier,
      ),
    ),
    'src',
  ),
  migrateVersions: onlyFor(
    ['s3', 'oss'],
    key(flag, 'Copies all versions of each object, oldest first. Both sides must be S3 or OSS buckets.', 'false'),
    'src',
  ),
  storageClass: onlyFor(
    BUCKET_KINDS,
    liveFromNextRun(
      key(
        label,
        'The storage class of copies in a bucket, as the store names it, such as `STANDARD_IA`, `IA` or `Cool`. ' +
          '`keep` gives each copy the class of its source.',
      ),
    ),
    'dest',
  ),
  isServerSideEncryption: onlyFor(
    BUCKET_KINDS,
    key(
      flag,
      "Asks S3 or OSS to encrypt the copies: with the bucket's own KMS key if it has one, and otherwise with AES256.",
      'false',
    ),
    'dest',
  ),
  destKmsKeyId: onlyFor(
    BUCKET_KINDS,
    liveFromNextRun(
      key(kmsKeyId, 'The KMS key that S3 or OSS encrypts the copies with. In Azure, it is an encryption scope.'),
    ),
  ),
  serverSideCopy: onlyFor(
    BUCKET_KINDS,
    live(key(flag, 'Between two buckets of one endpoint and login, has the server copy the objects.', 'true')),
    'dest',
  ),
} satisfies KeyTable;

const POLICY_KEYS = {
  overwriteMode: live(
    key(
      choice('always', 'never', 'ifNewer'),
      'When an existing file is replaced: `always`, `never` or `ifNewer`. `ifNewer` replaces it if the source is ' +
        'newer, or is equally old but has another size or Content-Type. If unset, it is like `always`, but a copy ' +
        'that someone has changed goes to the trash first, and a file of another job is not replaced.',
    ),
  ),
  isSkipExistFile: key(flag, 'Skips a file whose copy has the same size and is not older.', 'false'),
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
} satisfies KeyTable;

const VERIFICATION_KEYS = {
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
  closingCheck: live(
    key(
      flag,
      "Ends the job's last run with a comparison of both sides. Set it to `false` if a reader takes files away " +
        'from the destination.',
      String(CUT_OVER_DEFAULTS.closingCheck),
    ),
  ),
} satisfies KeyTable;

const METADATA_KEYS = {
  preserve: live(
    key(
      listOf(choice(...PRESERVE_VALUES, 'times')),
      'What a copy keeps: a list of `mode`, `owner`, `acl`, `xattr`, `hardlinks`, `sparse`, `setid` and `tags`, or `none`. If ' +
        'unset, ferry keeps all that both stores and the credentials allow. Times are always kept.',
    ),
  ),
  symlinks: live(
    key(
      choice('skip', 'follow', 'preserve'),
      'What to do with symbolic links: `skip`, `follow` or `preserve`. If unset, it is `preserve`.',
    ),
  ),
  isAllowSymbolicLink: key(flag, '`true` makes `follow` the default of `symlinks`.', 'false'),
  ownerMap: live(
    key(
      String,
      'A file of `user FROM TO` and `group FROM TO` lines, by name or number, that gives copies other owners.',
    ),
  ),
} satisfies KeyTable;

const MANIFEST_KEYS = {
  manifest: live(
    key(
      flag,
      'Writes a manifest of the copies to `.ferry/manifest/` at the destination. If unset, it is `true` for a ' +
        'destination in `storagePools`, and with `pack=tar`.',
    ),
  ),
  srcManifest: liveFromNextRun(
    key(
      choice('use', 'ignore'),
      "With `use`, the source's files are checked against its manifests, and get their metadata from them. `ignore` " +
        'copies the source as it lies.',
      'use',
    ),
  ),
  pack: liveFromNextRun(
    key(
      choice('tar', 'off'),
      'With `tar`, small files go into tar files at the destination, and the manifest says where each one lies. If unset, it ' +
        'is `off`.',
    ),
  ),
  packBelow: liveFromNextRun(
    key(size(1), 'With `pack=tar`, the size from which a file gets a copy of its own, up to 4m. If unset, it is 1m.'),
  ),
} satisfies KeyTable;

const LIMIT_KEYS = {
  maxBandwidth: live(
    key(
      cap(bandwidth),
      "The job's limit in bytes a second, such as `50m`, or in bits a second, such as `400Mbps`.",
      'off',
    ),
  ),
  maxFilesPerSecond: live(key(cap(integer(1)), 'The most files that the job starts in a second.', 'off')),
  concurrentTasks: live(key(cap(integer(1)), 'The most tasks that the job runs at once.', 'off')),
} satisfies KeyTable;

const OUTPUT_KEYS = {
  reportPush: key(flag, "Also writes each run's report to the destination.", 'false'),
  logPush: key(
    choice('none', 'all', 'errors'),
    'Which lines go to the `drs_import_*` logs: `none`, `all` or `errors`.',
    'none',
  ),
} satisfies KeyTable;

const TUNING_KEYS = {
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
} satisfies KeyTable;

const INERT_KEYS = {
  ...sameRow(['cdnDomain', 'getObjectMetaMode'], inert(VENDOR_APIS)),
  isDownloadFromCdn: inert(VENDOR_APIS, 'is ignored: ferry reads from the source itself'),
  isUseExpressTunnel: inert("This configures ossimport's express tunnel.", 'is ignored: ferry has no express tunnel'),
  'expressTunnel*': inert("This configures ossimport's express tunnel."),
} satisfies KeyTable;

/** The keys by the title under which docs/keys.md and the dashboard's form show them. */
export const JOB_KEY_SECTIONS: Readonly<Record<string, KeyTable>> = {
  Job: IDENTITY_KEYS,
  Stores: LOCATION_KEYS,
  Filters: FILTER_KEYS,
  Schedule: SCHEDULE_KEYS,
  'Existing and deleted files': POLICY_KEYS,
  Verification: VERIFICATION_KEYS,
  'What a copy keeps': METADATA_KEYS,
  'Manifests and packs': MANIFEST_KEYS,
  Limits: LIMIT_KEYS,
  'Reports and logs': OUTPUT_KEYS,
  Tuning: TUNING_KEYS,
};

export const JOB_KEYS = {
  ...IDENTITY_KEYS,
  ...LOCATION_KEYS,
  ...FILTER_KEYS,
  ...SCHEDULE_KEYS,
  ...POLICY_KEYS,
  ...VERIFICATION_KEYS,
  ...METADATA_KEYS,
  ...MANIFEST_KEYS,
  ...LIMIT_KEYS,
  ...OUTPUT_KEYS,
  ...TUNING_KEYS,
  ...INERT_KEYS,
};

export type JobFile = SettingsFile<typeof JOB_KEYS>;
