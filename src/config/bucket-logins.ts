// Reads the keys of a job file that say how to log in to a bucket.

import type { Credentials } from '../model/location.ts';
import type { DialectName, ProviderName } from '../model/store-types.ts';
import { originOf, parseAddress } from './addresses.ts';
import type { SideKeys, StrictKey } from './side-keys.ts';
import type { StoreKey } from './store-keys.ts';

const ROLE_KEYS = ['InstanceRole', 'RoleArn', 'ExternalId', 'WebIdentityTokenFile', 'LoginDomain'] as const;

/** The keys of the logins that renew by themselves, for the providers that have any. */
export const LOGIN_KEYS: Readonly<Partial<Record<ProviderName, readonly StrictKey[]>>> = {
  s3: ROLE_KEYS,
  oss: [...ROLE_KEYS, 'OidcProviderArn'],
  azure: ['InstanceRole', 'TenantId', 'ClientId', 'ClientSecret', 'WebIdentityTokenFile', 'LoginDomain'],
};

export function bucketCredentialsIn(keys: SideKeys, dialect: DialectName): Credentials {
  const loginDomain = keys.get('LoginDomain');
  const credentials: Credentials = {
    ...keys.credentials(),
    anonymous: keys.get('Anonymous') || undefined,
    roleArn: keys.get('RoleArn'),
    externalId: keys.get('ExternalId'),
    webIdentityTokenFile: keys.path('WebIdentityTokenFile'),
    oidcProviderArn: keys.get('OidcProviderArn'),
    tenantId: keys.get('TenantId'),
    clientId: keys.get('ClientId'),
    clientSecret: keys.expanded('ClientSecret'),
    loginDomain: loginDomain && keys.check('LoginDomain', () => originOf(parseAddress(loginDomain, ['https', 'http']))),
  };
  const [login, otherLogin] = loginsIn(credentials, dialect);
  if (otherLogin !== undefined) keys.refuse(otherLogin, `${keys.side}${login} is set too; keep one set of credentials`);
  if (dialect === 'azure') checkAzureLogin(keys, credentials, login);
  else checkRoleLogin(keys, credentials, login, dialect);
  return credentials;
}

/** Returns one key for each way to log in that the job names. */
function loginsIn(credentials: Credentials, dialect: DialectName): StoreKey[] {
  const isAzure = dialect === 'azure';
  const ways: [StoreKey, unknown][] = [
    ['Anonymous', credentials.anonymous],
    ['InstanceRole', credentials.instanceRole],
    [credentials.profile === undefined ? 'CredentialsFile' : 'Profile', credentials.credentialsFile],
    ['WebIdentityTokenFile', credentials.webIdentityTokenFile],
    ['ClientSecret', credentials.clientSecret],
    ['PrivateKeyFile', isAzure && credentials.privateKeyFile],
    ['SecretKey', credentials.secretKey],
    ['SessionToken', isAzure && credentials.secretKey === undefined && credentials.sessionToken],
  ];
  return ways.flatMap(([name, value]) => (value ? name : []));
}

function checkRoleLogin(
  keys: SideKeys,
  credentials: Credentials,
  login: StoreKey | undefined,
  dialect: DialectName,
): void {
  if (login === undefined || login === 'SecretKey') {
    keys.require('AccessKey', `give the key's id, or ${keys.side}Profile`);
    keys.require('SecretKey', `give the secret, or ${keys.side}Profile`);
  }
  if (login === 'Anonymous' && credentials.roleArn !== undefined)
    keys.refuse('RoleArn', 'a role cannot be assumed without credentials');
  if (login === 'WebIdentityTokenFile' || credentials.externalId !== undefined)
    keys.require('RoleArn', 'name the role to assume');
  if (login === 'WebIdentityTokenFile' && dialect === 'oss')
    keys.require('OidcProviderArn', 'name the identity provider that has issued the token');
}

function checkAzureLogin(keys: SideKeys, credentials: Credentials, login: StoreKey | undefined): void {
  const isServicePrincipal = login === 'ClientSecret' || login === 'PrivateKeyFile' || login === 'WebIdentityTokenFile';
  if (isServicePrincipal) {
    keys.require('TenantId', "name the service principal's directory");
    keys.require('ClientId', 'name the service principal');
  } else if (login === undefined && credentials.clientId !== undefined) {
    keys.require('ClientSecret', `give the service principal's secret, or ${keys.side}PrivateKeyFile`);
  } else if (login === undefined || login === 'SecretKey' || login === 'SessionToken') {
    keys.require('AccessKey', `give the account, or ${keys.side}Profile`);
    if (login === undefined) keys.require('SecretKey', `give the secret, or ${keys.side}Profile`);
  }
}
