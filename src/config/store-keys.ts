// The rows of the table of keys that each end of a job has, as `src…` and as `dest…`.

import { usageError } from '../model/ferry-error.ts';
import { key, live, password, type Key, type KeyTable } from './key.ts';
import { flag, integer, label, listOf } from './values.ts';

function charset(value: string): string {
  try {
    const { encoding } = new TextDecoder(value);
    if (!encoding.startsWith('utf-16')) return encoding;
  } catch {
    // The message below serves for this too.
  }
  throw usageError(`${JSON.stringify(value)} is not a character set for names; write one such as gbk`);
}

function hostPair(value: string): string {
  if (/^[\w.-]+\s*=\s*[\w.:-]+$/.test(value)) return value.replace(/\s/g, '');
  throw usageError(`${JSON.stringify(value)} is not NAME=ADDRESS`);
}

export const END_KEYS = {
  Domain: key(String, 'The server or endpoint, such as `hdfs://HOST:8020`. Several NameNodes are comma-separated'),
  Bucket: key(String, 'The bucket, or the container in Azure. Without `destType`, `destBucket` means `oss`'),
  AccessKey: live({
    ...key(String, "The key's id, the account or the user. Takes `${env:NAME}`"),
    secrecy: 'identifier',
  }),
  SecretKey: live(password("The secret, the password, or a private key's passphrase. Takes `${env:NAME}`")),
  SessionToken: live({
    ...key(String, "An STS token, Azure's SAS, or a delegation token for WebHDFS. Takes `${env:NAME}`"),
    secrecy: 'always',
  }),
  CredentialsFile: live(key(String, 'An INI file that holds the login. Unset beside a profile, `~/.aws/credentials`')),
  Profile: live(key(String, 'The section of that file. Unset, `default`')),
  InstanceRole: key(flag, "S3: take the login from the EC2 instance's metadata service", 'false'),
  Region: key(label, "Unset, read from the endpoint's name"),
  PathStyle: key(flag, "Name the bucket in the path. Unset, `true` unless the endpoint is a known cloud's"),
  Proxy: {
    ...key(String, 'For buckets and HTTP lists: `http://[USER:PASSWORD@]HOST:PORT`. Takes `${env:NAME}`'),
    secrecy: 'if-password',
  },
  CaFile: live(key(String, "PEM certificates to trust in place of Node's")),
  PrivateKeyFile: live(key(String, 'SFTP: log in with this key')),
  HostKey: live(
    key(String, "SFTP: the server's key, as `SHA256:…` or `ssh-ed25519 AAAA…`. Several are comma-separated"),
  ),
  HostMap: key(listOf(hostPair), 'WebHDFS: `NAME=ADDRESS,…` for DataNodes whose names do not resolve here'),
  Charset: key(charset, "FTP: the encoding of the server's names, such as `gbk`", 'utf-8'),
  MaxConnections: live(key(integer(1), 'Most connections from this machine to the server. Not for HDFS')),
  MaxOpenFiles: key(integer(1), 'SFTP: most open files on one connection'),
} satisfies KeyTable;

export type Side = 'src' | 'dest';
export type EndKey = keyof typeof END_KEYS;

export const SIDED_KEYS = Object.fromEntries(
  Object.entries<Key>(END_KEYS).flatMap(([name, row]) => ['src', 'dest'].map((side) => [side + name, row])),
) as { [Name in EndKey as `${Side}${Name}`]: (typeof END_KEYS)[Name] };
