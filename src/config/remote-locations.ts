// The keys of a job file that say how to reach a bucket, a file server or a cluster.

import { isIP } from 'node:net';
import { homedir, userInfo } from 'node:os';
import { posix } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import {
  addressOf,
  type BucketLocation,
  type HdfsLocation,
  type Credentials,
  type ConnectionOptions,
  type ServerLocation,
} from '../model/location.ts';
import { address, nameNodes, originOf, schemeOf } from './addresses.ts';
import type { Caller } from './caller.ts';
import type { Values } from './key.ts';
import type { JobFile } from './keys.ts';
import { isCloudHost, providerOf, type ProviderName } from './providers.ts';
import type { END_KEYS, EndKey, Side } from './store-keys.ts';
import { credential } from './values.ts';

type EndValues = Values<typeof END_KEYS>;
type Unplaced<Location> = Omit<Location, 'prefix'> | undefined;

const DEFAULT_RPC_PORT = 8020;
/** What the operator would rely on. For a store that cannot honour one of these, it is refused. */
const PROMISES = ['Proxy', 'Charset', 'MaxConnections', 'InstanceRole'] as const;

/** One end's keys. What a method finds wrong goes to the file's errors. */
export class RemoteKeys {
  readonly #file: JobFile;
  readonly #side: Side;
  readonly #caller: Caller;

  constructor(file: JobFile, side: Side, caller: Caller) {
    this.#file = file;
    this.#side = side;
    this.#caller = caller;
  }

  bucket(typed: ProviderName): Unplaced<BucketLocation> {
    const type = typed === 'oss' || typed === 'azure' ? typed : 's3';
    this.honour(typed, 'Proxy', 'MaxConnections', ...(typed === 's3' ? (['InstanceRole'] as const) : []));
    const [provider, login] = [providerOf(typed), this.#bucketLogin(type)];
    const bucket = this.#require('Bucket', 'name the bucket');
    if (bucket !== undefined && !/^[\w$][\w.-]{1,254}$/.test(bucket))
      this.#refuse('Bucket', 'give only its name; what follows a / goes in the prefix');

    const named = this.#get('Region')?.replace(/^oss-/, '');
    const usual = provider.host
      .replace('REGION', named ?? provider.anyRegion ?? '$&')
      .replace('ACCOUNT', login.accessKey ?? '$&');
    const domain = /REGION|ACCOUNT/.test(usual)
      ? this.#require('Domain', 'give the endpoint')
      : (this.#get('Domain') ?? usual);
    const url =
      domain &&
      this.#check('Domain', () => address(domain, ['https', 'http'], type === 'azure' ? login.accessKey : ''));
    if (!url || bucket === undefined) return undefined;
    const region =
      named ??
      provider.region?.exec(url.hostname)?.[1] ??
      provider.anyRegion ??
      this.#require('Region', 'the endpoint does not name it');
    // A wildcard certificate does not cover a name with dots.
    const isInHost = isCloudHost(url.hostname) && !bucket.includes('.');
    const pathStyle = this.#get('PathStyle') ?? !isInHost;
    if (!pathStyle && isIP(addressOf(url, 0).host))
      this.#refuse('PathStyle', 'a bucket cannot be named before an IP address');
    return region === undefined
      ? undefined
      : {
          type,
          typeName: typed,
          domain: originOf(url),
          bucket,
          region,
          pathStyle,
          credentials: login,
          connectionOptions: this.route(),
        };
  }

  server(type: 'sftp' | 'ftp'): Unplaced<ServerLocation> {
    this.honour(type, 'MaxConnections', ...(type === 'ftp' ? (['Charset'] as const) : []));
    const domain = this.#require('Domain', `give the server as ${type}://HOST`);
    const url = domain && this.#check('Domain', () => address(domain, type === 'ftp' ? ['ftp', 'ftps'] : ['sftp']));
    const login = this.#login();
    if (type === 'sftp' && login.credentialsFile === undefined) {
      this.#require('AccessKey', 'name the user');
      if (login.privateKeyFile === undefined)
        this.#require('SecretKey', `give the password, or ${this.#side}PrivateKeyFile`);
    }
    return url
      ? { type, typeName: type, domain: originOf(url), credentials: login, connectionOptions: this.route() }
      : undefined;
  }

  cluster(): Unplaced<ServerLocation> | Unplaced<HdfsLocation> {
    this.honour('hdfs');
    const domain = this.#require(
      'Domain',
      `give the NameNode as ${this.#side === 'src' ? 'hdfs://HOST:8020' : 'webhdfs://HOST:9870'}`,
    );
    const urls = domain && this.#check('Domain', () => nameNodes(domain));
    const user = this.#check('AccessKey', () => this.#secret('AccessKey') ?? userInfo().username);
    const sessionToken = this.#secret('SessionToken');
    if (!urls || user === undefined) return undefined;
    if (schemeOf(urls[0]!) !== 'hdfs') {
      const login = { accessKey: user, sessionToken };
      return {
        type: 'webhdfs',
        typeName: 'hdfs',
        domain: urls.map(originOf).join(),
        credentials: login,
        connectionOptions: this.route(),
      };
    }
    if (this.#side === 'dest') this.#refuse('Domain', 'ferry writes to HDFS over WebHDFS; give webhdfs://HOST:9870');
    if (sessionToken !== undefined)
      this.#refuse('SessionToken', 'a delegation token needs srcDomain=webhdfs://HOST:9870');
    return { type: 'hdfs', nameNodes: urls.map((url) => addressOf(url, DEFAULT_RPC_PORT)), user };
  }

  route(): ConnectionOptions {
    const proxy = this.#secret('Proxy');
    if (proxy !== undefined && !/^https?:$/.test(URL.parse(proxy)?.protocol ?? ''))
      this.#refuse('Proxy', 'write http://HOST:PORT');
    return {
      ...{ proxy, hostKey: this.#get('HostKey'), hostMap: this.#get('HostMap'), caFile: this.#path('CaFile') },
      ...{
        charset: this.#get('Charset'),
        maxConnections: this.#get('MaxConnections'),
        maxOpenFiles: this.#get('MaxOpenFiles'),
      },
    };
  }

  /** Refuses the other `PROMISES`. */
  honour(type: string, ...kept: (typeof PROMISES)[number][]): void {
    for (const name of PROMISES) {
      const isAsked = ![undefined, false, 'utf-8'].includes(this.#get(name) as string);
      if (isAsked && !kept.includes(name)) this.#refuse(name, `ferry does not have this for ${type}; remove the key`);
    }
  }

  #login(): Credentials {
    const profile = this.#get('Profile');
    return {
      ...{
        accessKey: this.#secret('AccessKey'),
        secretKey: this.#secret('SecretKey'),
        sessionToken: this.#secret('SessionToken'),
      },
      ...{ profile, instanceRole: this.#get('InstanceRole'), privateKeyFile: this.#path('PrivateKeyFile') },
      credentialsFile: this.#path('CredentialsFile') ?? (profile && posix.join(homedir(), '.aws/credentials')),
    };
  }

  #bucketLogin(type: BucketLocation['type']): Credentials {
    const login = this.#login();
    if (login.instanceRole || login.credentialsFile !== undefined) {
      if (login.secretKey !== undefined)
        this.#refuse('SecretKey', 'a profile or an instance role is named too; keep one login');
    } else {
      this.#require('AccessKey', `give the ${type === 'azure' ? 'account' : "key's id"}, or ${this.#side}Profile`);
      if (type !== 'azure' || login.sessionToken === undefined)
        this.#require('SecretKey', `give the secret, or ${this.#side}Profile`);
    }
    return login;
  }

  #get<Name extends EndKey>(name: Name): EndValues[Name] {
    return (this.#file.values as Record<string, unknown>)[this.#side + name] as EndValues[Name];
  }

  #require(name: 'Domain' | 'Bucket' | 'Region' | 'AccessKey' | 'SecretKey', remedy: string): string | undefined {
    return this.#file.required(`${this.#side}${name}`, remedy);
  }

  #secret(name: 'AccessKey' | 'SecretKey' | 'SessionToken' | 'Proxy'): string | undefined {
    const typed = this.#get(name);
    return this.#check(name, () => {
      const value = typed && credential(this.#caller.environment, typed);
      if (value !== undefined && /\p{Cc}/u.test(value)) throw usageError('the value holds a control character');
      return value;
    });
  }

  #path(name: 'CaFile' | 'PrivateKeyFile' | 'CredentialsFile'): string | undefined {
    const typed = this.#get(name);
    return typed && posix.resolve(this.#caller.directory, typed.replace(/^~(?=\/)/, homedir()));
  }

  #check<Result>(name: EndKey, run: () => Result): Result | undefined {
    return this.#file.check(`${this.#side}${name}`, run);
  }

  #refuse(name: EndKey, message: string): void {
    this.#file.refuse(`${this.#side}${name}`, message);
  }
}
