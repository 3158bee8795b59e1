// The keys that describe one store. A job file has each of them twice, with the prefixes `src` and `dest`.

import { usageError } from '../model/ferry-error.ts';
import { BUCKET_KINDS, FILE_SERVER_NAMES, type StoreKind } from '../model/store-types.ts';
import { key, live, onlyFor, password, type Key, type KeyTable } from './key.ts';
import { flag, integer, label, listOf } from './values.ts';

function charset(value: string): string {
  try {
    const { encoding } = new TextDecoder(value);
    if (!encoding.startsWith('utf-16')) return encoding;
  } catch {
    // An unknown encoding gets the same message as UTF-16.
  }
  throw usageError(`${JSON.stringify(value)} is not a character set for names; write one such as gbk`);
}

function hostPair(value: string): string {
  if (/^[\w.-]+\s*=\s*[\w.:-]+$/.test(value)) return value.replace(/\s/g, '');
  throw usageError(`${JSON.stringify(value)} is not NAME=ADDRESS`);
}

const WITH_PASSWORD: readonly StoreKind[] = [...BUCKET_KINDS, ...FILE_SERVER_NAMES];
const SERVERS: readonly StoreKind[] = [...WITH_PASSWORD, 'hdfs'];

export const STORE_KEYS = {
  Domain: onlyFor(
    SERVERS,
    key(
      String,
      'The server or endpoint, such as `hdfs://HOST:8020` or `hdfs://NAMESERVICE`. Several NameNodes are separated by ' +
        'commas.',
    ),
  ),
  Bucket: onlyFor(
    BUCKET_KINDS,
    key(String, 'The bucket, or the container in Azure. If `destBucket` is set without `destType`, the type is `oss`.'),
  ),
  AccessKey: onlyFor(
    SERVERS,
    live({
      ...key(String, 'The access key id, the account or the user name. It takes `${env:NAME}`.'),
      secrecy: 'identifier',
    }),
  ),
  SecretKey: onlyFor(
    WITH_PASSWORD,
    live(password('The secret key, the password, or the passphrase of a private key. It takes `${env:NAME}`.')),
  ),
  SessionToken: onlyFor(
    [...BUCKET_KINDS, 'hdfs'],
    live({
      ...key(String, 'An STS token, an Azure SAS, or a delegation token for WebHDFS. It takes `${env:NAME}`.'),
      secrecy: 'always',
    }),
  ),
  CredentialsFile: onlyFor(
    WITH_PASSWORD,
    live(key(String, 'An INI file that holds the credentials. If only a profile is set, it is `~/.aws/credentials`.')),
  ),
  Profile: onlyFor(WITH_PASSWORD, live(key(String, 'The section of that file. If unset, it is `default`.'))),
  HadoopConfDir: onlyFor(
    ['hdfs'],
    live(
      key(
        String,
        "For HDFS, the folder of the cluster's `core-site.xml` and `hdfs-site.xml`. With it, `Domain` may be left out.",
      ),
    ),
  ),
  Keytab: onlyFor(['hdfs'], live(key(String, 'For HDFS with Kerberos, the keytab to log in with.'))),
  Principal: onlyFor(
    ['hdfs'],
    live(key(String, 'The Kerberos principal. If unset, it is the first one in the keytab or ticket cache.')),
  ),
  TicketCache: onlyFor(
    ['hdfs'],
    live(
      key(
        String,
        'The Kerberos ticket cache to use without a keytab. If unset, it is that of whoever submits the job.',
      ),
    ),
  ),
  Krb5Config: onlyFor(
    ['hdfs'],
    live(key(String, "The `krb5.conf` to use. If unset, it is the submitter's, or else the system's.")),
  ),
  Anonymous: onlyFor(
    [...BUCKET_KINDS, 'ftp'],
    live(key(flag, 'Uses a public bucket without any credentials.', 'false')),
  ),
  InstanceRole: onlyFor(
    BUCKET_KINDS,
    live(
      key(
        flag,
        "Takes the credentials from this machine's metadata service: its role on EC2 or ECS, or its managed identity on Azure.",
        'false',
      ),
    ),
  ),
  RoleArn: onlyFor(['s3', 'oss'], live(key(String, 'For S3 or OSS, the role to assume with the other credentials.'))),
  ExternalId: onlyFor(['s3', 'oss'], live(key(String, 'The external id that the role asks for.'))),
  WebIdentityTokenFile: onlyFor(
    BUCKET_KINDS,
    live(key(String, 'A file that holds an OIDC token, with which ferry assumes `RoleArn` or logs in as `ClientId`.')),
  ),
  OidcProviderArn: onlyFor(['oss'], live(key(String, 'For OSS, the identity provider that has issued that token.'))),
  TenantId: onlyFor(['azure'], live(key(label, 'For Azure, the directory of the service principal.'))),
  ClientId: onlyFor(
    ['azure'],
    live(key(label, 'For Azure, the service principal, or with `InstanceRole` a user-assigned identity.')),
  ),
  ClientSecret: onlyFor(['azure'], live(password("The service principal's secret. It takes `${env:NAME}`."))),
  LoginDomain: onlyFor(
    BUCKET_KINDS,
    live(
      key(String, "The address of the token service or the metadata service, if it is not the provider's usual one."),
    ),
  ),
  CustomDomain: onlyFor(
    BUCKET_KINDS,
    live(key(flag, "Says that `Domain` is the bucket's own name, such as a CNAME.", 'false')),
  ),
  RequesterPays: onlyFor(
    ['s3', 'oss'],
    live(key(flag, 'For a bucket whose reader pays, agrees to the charges.', 'false')),
  ),
  TrustChecksums: onlyFor(
    BUCKET_KINDS,
    live(key(flag, "Set it to `false` if the store's ETags or MD5s are not checksums of the content.", 'true')),
  ),
  Region: onlyFor(
    ['s3', 'oss'],
    live(key(label, "The bucket's region. If unset, it is read from the endpoint's name.")),
  ),
  PathStyle: onlyFor(
    BUCKET_KINDS,
    live(
      key(
        flag,
        "Puts the bucket's name in the URL's path. If unset, it is `true` unless the endpoint is a known cloud's.",
      ),
    ),
  ),
  Proxy: onlyFor(
    [...BUCKET_KINDS, 'http'],
    live({
      ...key(
        String,
        'The proxy for a bucket or an HTTP list: `http://[USER:PASSWORD@]HOST:PORT`. It takes `${env:NAME}`.',
      ),
      secrecy: 'if-password',
    }),
  ),
  CaFile: onlyFor(
    [...BUCKET_KINDS, 'hdfs', 'ftp', 'http'],
    live(key(String, "A PEM file of certificates to trust in place of Node's own.")),
  ),
  PrivateKeyFile: onlyFor(
    ['sftp', 'azure'],
    live(
      key(String, 'The private key to log in with: for SFTP, or with its certificate for an Azure service principal.'),
    ),
  ),
  HostKey: onlyFor(
    ['sftp'],
    live(
      key(String, "For SFTP, the server's key, as `SHA256:…` or `ssh-ed25519 AAAA…`. Several are separated by commas."),
    ),
  ),
  LegacyAlgorithms: onlyFor(
    ['sftp'],
    live(key(flag, 'For SFTP, also allows SHA-1 key exchanges, DSA keys and CBC ciphers.', 'false')),
  ),
  HostMap: onlyFor(
    ['hdfs'],
    live(key(listOf(hostPair), 'For HDFS, `NAME=ADDRESS,…` for DataNodes whose names do not resolve on this machine.')),
  ),
  Charset: onlyFor(['ftp'], key(charset, "For FTP, the encoding of the server's file names, such as `gbk`.", 'utf-8')),
  MaxConnections: onlyFor(
    [...WITH_PASSWORD, 'http'],
    live(key(integer(1), 'The most connections from this machine to the server. It is not available for HDFS.')),
  ),
  MaxOpenFiles: onlyFor(['sftp'], key(integer(1), 'For SFTP, the most open files on one connection.')),
} satisfies KeyTable;

export type Side = 'src' | 'dest';
export type StoreKey = keyof typeof STORE_KEYS;

export const SIDED_KEYS = Object.fromEntries(
  Object.entries<Key>(STORE_KEYS).flatMap(([name, row]) => ['src', 'dest'].map((side) => [side + name, row])),
) as { [Name in StoreKey as `${Side}${Name}`]: (typeof STORE_KEYS)[Name] };
