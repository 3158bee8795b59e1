// Turns an argument of `copy`, which is a path or a URL, into the keys that a job file would have for that side.

import { resolve } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import { FILE_SERVER_NAMES, fileServerOf, PROVIDER_NAMES } from '../model/store-types.ts';
import type { Caller } from './caller.ts';
import type { Side } from './store-keys.ts';

const HDFS_SCHEMES = ['hdfs', 'webhdfs', 'swebhdfs'];
const FILE_SERVER_SCHEMES = FILE_SERVER_NAMES.flatMap((name) => fileServerOf(name).schemes);
/** The environment variables that each vendor's own tools read their credentials from. */
const CREDENTIAL_VARIABLES = {
  s3: { AccessKey: 'AWS_ACCESS_KEY_ID', SecretKey: 'AWS_SECRET_ACCESS_KEY', SessionToken: 'AWS_SESSION_TOKEN' },
  oss: { AccessKey: 'OSS_ACCESS_KEY_ID', SecretKey: 'OSS_ACCESS_KEY_SECRET', SessionToken: 'OSS_SESSION_TOKEN' },
};

type Keys = Record<string, string | undefined>;

/** Returns each key as `KEY=VALUE`. The path of a URL is taken as typed, with no percent-decoding. */
export function keysOfAddress(side: Side, typed: string, caller: Caller): string[] {
  return Object.entries(keysOf(side, typed, caller)).flatMap(([key, value]) => (value ? `${side}${key}=${value}` : []));
}

function keysOf(side: Side, typed: string, caller: Caller): Keys {
  if (typed === '') throw usageError('a path is empty');
  const [, typedScheme, user, host, path = ''] =
    /^(\w+):\/\/(?:(.*?)@(?=[^/]*(?:\/|$)))??([^/@]*)(\/.*)?$/s.exec(typed) ?? [];
  if (typedScheme === undefined && /^[^/]*:/.test(typed))
    throw usageError(
      `an address is written as in sftp://USER@HOST/PATH or s3://BUCKET/PREFIX; for a folder with a colon in its name, start with ./`,
    );
  if (typedScheme === undefined) return { Type: 'local', Prefix: `${resolve(caller.directory, typed)}/` };
  if (user?.includes(':'))
    throw usageError(`other users can see a command line; pass the password as --set '${side}SecretKey=\${env:NAME}'`);
  const scheme = typedScheme.toLowerCase();
  const folder = path.replace(/\/?$/, '/');
  const server = { Domain: `${scheme}://${host}`, AccessKey: user };
  if (HDFS_SCHEMES.includes(scheme)) return { Type: 'hdfs', ...server, Prefix: folder };
  const fileServer = FILE_SERVER_NAMES.find((name) => fileServerOf(name).schemes.includes(scheme));
  if (fileServer !== undefined) return { Type: fileServer, ...server, Prefix: folder.replace(/^\/~\//, './') };
  if (!(PROVIDER_NAMES as string[]).includes(scheme))
    throw usageError(
      `${scheme}:// is not a store; use a path, or ${[...HDFS_SCHEMES, ...FILE_SERVER_SCHEMES, ...PROVIDER_NAMES].join(', ')}`,
    );
  return { Type: scheme, Bucket: host, Prefix: folder.slice(1), ...fromEnvironment(side, scheme, caller) };
}

/** Credentials from the environment are used only if no `--set` names other credentials. */
function fromEnvironment(side: Side, scheme: string, { environment, overrides }: Caller): Keys {
  if (scheme !== 's3' && scheme !== 'oss') return {};
  const { AWS_ENDPOINT_URL, AWS_REGION, AWS_PROFILE, OSS_ENDPOINT, OSS_REGION } = environment;
  const endpoint =
    scheme === 's3' ? { Domain: AWS_ENDPOINT_URL, Region: AWS_REGION } : { Domain: OSS_ENDPOINT, Region: OSS_REGION };
  const setsCredentials = new RegExp(
    `^\\s*${side}(AccessKey|Profile|CredentialsFile|InstanceRole|Anonymous|WebIdentityTokenFile)\\s*=`,
    'i',
  );
  if (overrides.some((override) => setsCredentials.test(override))) return endpoint;
  const credentials = Object.entries(CREDENTIAL_VARIABLES[scheme])
    .filter(([, name]) => environment[name])
    .map(([key, name]): [string, string] => [key, `\${env:${name}}`]);
  return {
    ...endpoint,
    ...Object.fromEntries(credentials),
    Profile: scheme === 's3' && credentials.length === 0 ? AWS_PROFILE : undefined,
  };
}
