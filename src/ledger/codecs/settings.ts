// The stored form of a job's settings: the columns `jobs.settings` and `runs.settings`.

import { SECRET_FIELDS } from '../../config/secret-fields.ts';
import type { DailySpan } from '../../model/daily-span.ts';
import { CUT_OVER_DEFAULTS, type Filters, type JobSettings } from '../../model/job.ts';
import type {
  Address,
  DestinationLocation,
  Location,
  Credentials,
  ConnectionOptions,
  HadoopSettings,
  ServerAddress,
} from '../../model/location.ts';
import type { OwnerMap, OwnerRule } from '../../model/owner.ts';
import type { Cipher } from './cipher.ts';
import { listCodec, objectCodec, type Codec, type Fields } from './codec.ts';

/** Like `objectCodec`, but it encrypts the fields that are secret. */
type Protect = <Shape extends object>(fields: Fields<Shape>) => Codec<Shape>;

const CREDENTIALS: Fields<Credentials> = {
  accessKey: 'accessKey',
  secretKey: 'secretKey',
  sessionToken: 'sessionToken',
  credentialsFile: 'credentialsFile',
  profile: 'profile',
  instanceRole: 'instanceRole',
  privateKeyFile: 'privateKeyFile',
  anonymous: 'anonymous',
  roleArn: 'roleArn',
  externalId: 'externalId',
  webIdentityTokenFile: 'webIdentityTokenFile',
  oidcProviderArn: 'oidcProviderArn',
  tenantId: 'tenantId',
  clientId: 'clientId',
  clientSecret: 'clientSecret',
  loginDomain: 'loginDomain',
  keytab: 'keytab',
  principal: 'principal',
  ticketCache: 'ticketCache',
  krb5Config: 'krb5Config',
};

const HADOOP = objectCodec<HadoopSettings>({
  directory: 'directory',
  usesKerberos: 'usesKerberos',
  nameNodePrincipal: 'nameNodePrincipal',
  rpcProtection: 'rpcProtection',
  dataProtection: 'dataProtection',
  usesDataNodeHostnames: 'usesDataNodeHostnames',
  keyProvider: 'keyProvider',
  replication: 'replication',
  blockBytes: 'blockBytes',
  umask: 'umask',
});

const CONNECTION_OPTIONS: Fields<ConnectionOptions> = {
  hostKey: 'hostKey',
  caFile: 'caFile',
  proxy: 'proxy',
  hostMap: 'hostMap',
  charset: 'charset',
  maxConnections: 'maxConnections',
  maxOpenFiles: 'maxOpenFiles',
  legacyAlgorithms: 'legacyAlgorithms',
  requesterPays: 'requesterPays',
  trustChecksums: 'trustChecksums',
};

function locationCodec(protect: Protect): Codec<Location> {
  return protect<Location>({
    type: 'type',
    typeName: 'typed',
    prefix: 'prefix',
    domain: 'domain',
    bucket: 'bucket',
    region: 'region',
    pathStyle: 'pathStyle',
    customDomain: 'customDomain',
    user: 'user',
    httpListFilePath: 'httpListFilePath',
    httpPrefixColumn: 'httpPrefixColumn',
    relativePathColumn: 'relativePathColumn',
    nameNodes: ['nameNodes', listCodec(objectCodec<Address>({ host: 'host', port: 'port' }))],
    hadoop: ['hadoop', HADOOP],
    credentials: ['login', protect<Credentials>(CREDENTIALS)],
    connectionOptions: ['route', protect<ConnectionOptions>(CONNECTION_OPTIONS)],
  });
}

const FILTERS: Fields<Filters> = {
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
  minSize: 'minSize',
  maxSize: 'maxSize',
  filesFrom: 'filesFrom',
  srcFile: 'srcFile',
};

const OWNER_MAP = objectCodec<OwnerMap>({
  path: 'path',
  rules: ['rules', listCodec(objectCodec<OwnerRule>({ kind: 'kind', from: 'from', to: 'to' }))],
});

function jobSettingsCodec(protect: Protect): Codec<JobSettings> {
  const location = locationCodec(protect);
  return protect<JobSettings>({
    name: 'name',
    parentName: 'parentName',
    jobType: 'jobType',
    source: ['source', location],
    firstSourceAddress: [
      'firstSourceAddress',
      objectCodec<ServerAddress>({ nameNodes: 'nameNodes', domain: 'domain' }),
    ],
    destination: ['destination', location as Codec<DestinationLocation>],
    filters: ['filters', protect<Filters>(FILTERS)],
    runWindow: ['runWindow', objectCodec<DailySpan>({ startSecond: 'startSecond', endSecond: 'endSecond' })],
    srcOverflowPrefix: 'srcOverflowPrefix',
    destOverflowPrefix: 'destOverflowPrefix',
    auditMode: 'auditMode',
    isAuditAfterImport: 'isAuditAfterImport',
    lastModify: 'lastModify',
    isSkipExistFile: 'isSkipExistFile',
    overwriteMode: 'overwriteMode',
    onSourceDelete: 'onSourceDelete',
    onExtra: 'onExtra',
    maxDeletePercent: 'maxDeletePercent',
    closingCheck: 'closingCheck',
    symlinks: 'symlinks',
    preserve: 'preserve',
    ownerMap: ['ownerMap', OWNER_MAP],
    manifest: 'manifest',
    srcManifest: 'srcManifest',
    pack: 'pack',
    packBelow: 'packBelow',
    storageClass: 'storageClass',
    isServerSideEncryption: 'isServerSideEncryption',
    destKmsKeyId: 'destKmsKeyId',
    restoreArchived: 'restoreArchived',
    restoreDays: 'restoreDays',
    restoreTier: 'restoreTier',
    serverSideCopy: 'serverSideCopy',
    migrateVersions: 'migrateVersions',
    reportPush: 'reportPush',
    logPush: 'logPush',
    isIncremental: 'isIncremental',
    incrementalModeInterval: 'incrementalModeInterval',
    repeatCount: 'repeatCount',
    changeFeed: 'changeFeed',
    follow: 'follow',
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
}

/**
 * Encrypts each field whose key is marked as secret in the table of keys. It throws if such a key has no text field of
 * its name, since the key's value would then be stored in the clear under another name.
 */
export function settingsCodec(cipher: Cipher, secretFields = SECRET_FIELDS): Codec<JobSettings> {
  const unprotected = new Set(secretFields.keys());
  const protect: Protect = (fields) => {
    const protectedFields: Record<string, unknown> = { ...fields };
    for (const [name, secrecy] of secretFields) {
      const storedName = protectedFields[name];
      if (typeof storedName !== 'string') continue;
      protectedFields[name] = [storedName, cipher.codecFor(secrecy)];
      unprotected.delete(name);
    }
    return objectCodec(protectedFields as typeof fields);
  };
  const codec = jobSettingsCodec(protect);
  if (unprotected.size > 0) throw new TypeError(`no stored field encrypts the secret ${[...unprotected].join(', ')}`);
  return { encode: codec.encode, decode: (stored) => ({ ...CUT_OVER_DEFAULTS, ...codec.decode(stored) }) };
}
