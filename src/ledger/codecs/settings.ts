// The stored form of a job's settings: the columns `jobs.settings` and `runs.settings`.

import type { DailySpan } from '../../model/daily-span.ts';
import type { Filters, JobSettings } from '../../model/job.ts';
import type { Address, DestinationLocation, Location, Credentials, ConnectionOptions } from '../../model/location.ts';
import { listCodec, objectCodec, type Codec } from './codec.ts';

const LOGIN = objectCodec<Credentials>({
  accessKey: 'accessKey',
  secretKey: 'secretKey',
  sessionToken: 'sessionToken',
  credentialsFile: 'credentialsFile',
  profile: 'profile',
  instanceRole: 'instanceRole',
  privateKeyFile: 'privateKeyFile',
});

const ROUTE = objectCodec<ConnectionOptions>({
  hostKey: 'hostKey',
  caFile: 'caFile',
  proxy: 'proxy',
  hostMap: 'hostMap',
  charset: 'charset',
  maxConnections: 'maxConnections',
  maxOpenFiles: 'maxOpenFiles',
});

const LOCATION = objectCodec<Location>({
  type: 'type',
  typeName: 'typed',
  prefix: 'prefix',
  domain: 'domain',
  bucket: 'bucket',
  region: 'region',
  pathStyle: 'pathStyle',
  user: 'user',
  httpListFilePath: 'httpListFilePath',
  httpPrefixColumn: 'httpPrefixColumn',
  relativePathColumn: 'relativePathColumn',
  nameNodes: ['nameNodes', listCodec(objectCodec<Address>({ host: 'host', port: 'port' }))],
  credentials: ['login', LOGIN],
  connectionOptions: ['route', ROUTE],
});

const FILTERS = objectCodec<Filters>({
  includeRegex: 'includeRegex',
  excludeRegex: 'excludeRegex',
  typedPrefix: 'typedPrefix',
  fileFilter: 'fileFilter',
  pathFilter: 'pathFilter',
  filterType: 'filterType',
  modifiedFrom: 'modifiedFrom',
  modifiedTo: 'modifiedTo',
  modifiedBefore: 'modifiedBefore',
  importSince: 'importSince',
  minAge: 'minAge',
});

export const SETTINGS_CODEC = objectCodec<JobSettings>({
  name: 'name',
  parentName: 'parentName',
  jobType: 'jobType',
  source: ['source', LOCATION],
  destination: ['destination', LOCATION as Codec<DestinationLocation>],
  filters: ['filters', FILTERS],
  runWindow: ['runWindow', objectCodec<DailySpan>({ startSecond: 'startSecond', endSecond: 'endSecond' })],
  destOverflowPrefix: 'destOverflowPrefix',
  auditMode: 'auditMode',
  isAuditAfterImport: 'isAuditAfterImport',
  lastModify: 'lastModify',
  isSkipExistFile: 'isSkipExistFile',
  overwriteMode: 'overwriteMode',
  symlinks: 'symlinks',
  preserve: 'preserve',
  storageClass: 'storageClass',
  isServerSideEncryption: 'isServerSideEncryption',
  migrateVersions: 'migrateVersions',
  reportPush: 'reportPush',
  logPush: 'logPush',
  isIncremental: 'isIncremental',
  incrementalModeInterval: 'incrementalModeInterval',
  repeatCount: 'repeatCount',
  schedule: 'schedule',
  maxRuns: 'maxRuns',
  startAt: 'startAt',
  timeZone: 'timeZone',
  priority: 'priority',
  maxBandwidth: 'maxBandwidth',
  maxFilesPerSecond: 'maxFilesPerSecond',
  concurrentTasks: 'concurrentTasks',
  taskObjectCountLimit: 'taskObjectCountLimit',
  taskObjectSizeLimit: 'taskObjectSizeLimit',
  scanThreadCount: 'scanThreadCount',
  maxMultiThreadScanDepth: 'maxMultiThreadScanDepth',
  multipartUploadThreshold: 'multipartUploadThreshold',
  multipartUploadPartSize: 'multipartUploadPartSize',
  uploadThreadNumPerLargeFile: 'uploadThreadNumPerLargeFile',
});
