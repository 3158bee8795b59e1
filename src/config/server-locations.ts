// Reads the keys of a job file that say how to connect to a file server or HDFS.

import { userInfo } from 'node:os';
import { addressOf, type HdfsLocation, type KerberosLogin, type ServerLocation } from '../model/location.ts';
import { fileServerOf, type FileServerName } from '../model/store-types.ts';
import { nameNodes, originOf, parseAddress, schemeOf } from './addresses.ts';
import { HadoopConf } from './hadoop/conf.ts';
import type { SideKeys, StrictKey } from './side-keys.ts';

type WithoutPrefix<Location> = Omit<Location, 'prefix'> | undefined;

const DEFAULT_RPC_PORT = 8020;

export function fileServerIn(keys: SideKeys, type: FileServerName): WithoutPrefix<ServerLocation> {
  const { schemes, allowsAnonymous, ownKeys } = fileServerOf(type);
  keys.refuseUnsupported(type, 'MaxConnections', ...(ownKeys as readonly StrictKey[]));
  const domain = keys.require('Domain', `give the server as ${type}://HOST`);
  const url = domain && keys.check('Domain', () => parseAddress(domain, schemes));
  const credentials = keys.credentials();
  if (!allowsAnonymous && credentials.credentialsFile === undefined) {
    keys.require('AccessKey', 'name the user');
    if (credentials.privateKeyFile === undefined)
      keys.require('SecretKey', `give the password, or ${keys.side}PrivateKeyFile`);
  }
  if (!url) return undefined;
  return { type, typeName: type, domain: originOf(url), credentials, connectionOptions: keys.connectionOptions() };
}

export function hdfsIn(keys: SideKeys): WithoutPrefix<ServerLocation> | WithoutPrefix<HdfsLocation> {
  keys.refuseUnsupported('hdfs');
  const directory = keys.path('HadoopConfDir');
  const conf = directory === undefined ? undefined : keys.check('HadoopConfDir', () => new HadoopConf(directory));
  const urls = directory !== undefined && conf === undefined ? undefined : nameNodesIn(keys, conf);
  const user = keys.check('AccessKey', () => keys.expanded('AccessKey') ?? userInfo().username);
  const sessionToken = keys.expanded('SessionToken');
  if (urls === undefined || user === undefined) return undefined;
  const login = kerberosLoginIn(keys);
  const connectionOptions = keys.connectionOptions();
  if (schemeOf(urls[0]!) !== 'hdfs') {
    const credentials = { accessKey: user, sessionToken, ...login };
    return { type: 'webhdfs', typeName: 'hdfs', domain: urls.map(originOf).join(), credentials, connectionOptions };
  }
  if (sessionToken !== undefined)
    keys.refuse('SessionToken', `a delegation token needs ${keys.side}Domain=webhdfs://HOST:9870`);
  return {
    type: 'hdfs',
    nameNodes: urls.map((url) => addressOf(url, DEFAULT_RPC_PORT)),
    user,
    credentials: login,
    connectionOptions,
    hadoop: conf && keys.check('HadoopConfDir', () => conf.settings()),
  };
}

function nameNodesIn(keys: SideKeys, conf: HadoopConf | undefined): URL[] | undefined {
  const domain =
    conf === undefined
      ? keys.require('Domain', `give the NameNode as hdfs://HOST:8020, or set ${keys.side}HadoopConfDir`)
      : (keys.get('Domain') ?? keys.check('Domain', () => conf.defaultDomain()));
  if (domain === undefined) return undefined;
  return keys.check('Domain', () => nameNodes(domain).flatMap((url) => conf?.nameNodesOf(url) ?? url));
}

/** The daemons do not have the submitter's environment, so the job keeps the two variables that Kerberos reads. */
function kerberosLoginIn(keys: SideKeys): KerberosLogin {
  const { KRB5CCNAME, KRB5_CONFIG } = keys.caller.environment;
  const keytab = keys.path('Keytab');
  const cache = keys.get('TicketCache') ?? (keytab === undefined ? KRB5CCNAME || undefined : undefined);
  const hasCacheType = cache === undefined || /^[A-Z]+:/.test(cache);
  const configFiles = KRB5_CONFIG ? KRB5_CONFIG.split(':').map((path) => keys.resolve(path)) : undefined;
  return {
    keytab,
    principal: keys.get('Principal'),
    ticketCache: hasCacheType ? cache : keys.resolve(cache),
    krb5Config: keys.path('Krb5Config') ?? configFiles?.join(':'),
  };
}
