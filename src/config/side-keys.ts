// Gives access to the keys of a job file that begin with `src`, or to those that begin with `dest`.

import { homedir } from 'node:os';
import { posix } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import type { ConnectionOptions, Credentials } from '../model/location.ts';
import type { Caller } from './caller.ts';
import type { Values } from './key.ts';
import type { JobFile } from './keys.ts';
import type { Side, STORE_KEYS, StoreKey } from './store-keys.ts';
import { expandEnvironment } from './values.ts';

type StoreValues = Values<typeof STORE_KEYS>;
type TextKey = { [Name in StoreKey]: StoreValues[Name] extends string | undefined ? Name : never }[StoreKey];

/** An operator who sets one of these keys relies on it, so a store that does not support it refuses it. */
const STRICT_KEYS = [
  'Proxy',
  'Charset',
  'MaxConnections',
  'InstanceRole',
  'Anonymous',
  'CustomDomain',
  'RequesterPays',
  'RoleArn',
  'ExternalId',
  'WebIdentityTokenFile',
  'OidcProviderArn',
  'TenantId',
  'ClientId',
  'ClientSecret',
  'LoginDomain',
  'LegacyAlgorithms',
] as const;
export type StrictKey = (typeof STRICT_KEYS)[number];

/** Each problem is added to the file's errors, and is not thrown. */
export class SideKeys {
  readonly file: JobFile;
  readonly side: Side;
  readonly caller: Caller;

  constructor(file: JobFile, side: Side, caller: Caller) {
    this.file = file;
    this.side = side;
    this.caller = caller;
  }

  get<Name extends StoreKey>(name: Name): StoreValues[Name] {
    return (this.file.values as Record<string, unknown>)[this.side + name] as StoreValues[Name];
  }

  require(name: TextKey, remedy: string): string | undefined {
    return this.file.required(`${this.side}${name}`, remedy);
  }

  /** Returns the value with each `${env:NAME}` replaced. */
  expanded(name: TextKey): string | undefined {
    const typed = this.get(name);
    return this.check(name, () => {
      const value = typed && expandEnvironment(this.caller.environment, typed);
      if (value !== undefined && /\p{Cc}/u.test(value)) throw usageError('the value holds a control character');
      return value;
    });
  }

  path(name: TextKey): string | undefined {
    const typed = this.get(name);
    return typed && this.resolve(typed);
  }

  resolve(typedPath: string): string {
    return posix.resolve(this.caller.directory, typedPath.replace(/^~(?=\/)/, homedir()));
  }

  check<Result>(name: StoreKey, run: () => Result): Result | undefined {
    return this.file.check(`${this.side}${name}`, run);
  }

  refuse(name: StoreKey, message: string): void {
    this.file.refuse(`${this.side}${name}`, message);
  }

  warn(name: StoreKey, message: string): void {
    this.file.warn(`${this.side}${name}`, message);
  }

  /** Refuses each of the `STRICT_KEYS` that is set and is not among `supported`. */
  refuseUnsupported(type: string, ...supported: StrictKey[]): void {
    for (const name of STRICT_KEYS) {
      const isSet = ![undefined, false, 'utf-8'].includes(this.get(name) as string);
      if (isSet && !supported.includes(name)) this.refuse(name, `ferry does not have this for ${type}; remove the key`);
    }
  }

  /** The credentials that buckets and file servers have in common. */
  credentials(): Credentials {
    const profile = this.get('Profile');
    return {
      accessKey: this.expanded('AccessKey'),
      secretKey: this.expanded('SecretKey'),
      sessionToken: this.expanded('SessionToken'),
      profile,
      instanceRole: this.get('InstanceRole'),
      privateKeyFile: this.path('PrivateKeyFile'),
      credentialsFile: this.path('CredentialsFile') ?? (profile && posix.join(homedir(), '.aws/credentials')),
    };
  }

  connectionOptions(): ConnectionOptions {
    const proxy = this.expanded('Proxy');
    if (proxy !== undefined && !/^https?:$/.test(URL.parse(proxy)?.protocol ?? ''))
      this.refuse('Proxy', 'write http://HOST:PORT');
    return {
      proxy,
      hostKey: this.get('HostKey'),
      hostMap: this.get('HostMap'),
      caFile: this.path('CaFile'),
      charset: this.get('Charset'),
      maxConnections: this.get('MaxConnections'),
      maxOpenFiles: this.get('MaxOpenFiles'),
      legacyAlgorithms: this.get('LegacyAlgorithms') || undefined,
      requesterPays: this.get('RequesterPays') || undefined,
      trustChecksums: this.get('TrustChecksums') === false ? false : undefined,
    };
  }
}
