// The logins to S3 that renew by themselves. AWS's own library does each of them.

import { basename, dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { fromIni, fromInstanceMetadata, fromTemporaryCredentials, fromTokenFile } from '@aws-sdk/credential-providers';
import { endpointOwnerOf, type BucketLocation, type Credentials } from '../../../model/location.ts';
import { encodeQuery } from '../../net/http-client.ts';
import { LoginClient } from '../login-client.ts';
import type { LoginSource } from '../renewing-login.ts';

type Provider = ReturnType<typeof fromIni>;
export type AwsCredentials = Awaited<ReturnType<Provider>>;

interface SdkRequest {
  readonly method: string;
  readonly protocol: string;
  readonly hostname: string;
  readonly port?: number;
  readonly path: string;
  readonly query?: Record<string, string>;
  readonly headers: Record<string, string>;
  readonly body?: string | Uint8Array;
}

const SESSION_NAME = 'ferry';
const METADATA_VARIABLE = 'AWS_EC2_METADATA_SERVICE_ENDPOINT';

let lastInstanceLogin: Promise<unknown> = Promise.resolve();

/** `credentials` hold the key of their profile, if that has one. */
export function awsLoginSource(location: BucketLocation, credentials: Credentials): LoginSource<AwsCredentials> {
  process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
  const { roleArn, externalId, webIdentityTokenFile, instanceRole, profile = 'default', loginDomain } = credentials;
  // The library is told each endpoint, since it signs for the host that it means to reach.
  const client = new LoginClient({ ...location, credentials: {} }, 'token');
  const isAws = location.customDomain || endpointOwnerOf(location) === 's3';
  const clientConfig = {
    region: location.region,
    // MinIO and Ceph have their token service at the store's own endpoint.
    endpoint: loginDomain ?? (isAws ? undefined : location.domain),
    defaultsMode: 'legacy',
    maxAttempts: 1,
    requestHandler: { handle: (request: SdkRequest) => sendFor(client, request) },
  } as const;

  const makeProvider = (): Provider => {
    if (webIdentityTokenFile !== undefined)
      return fromTokenFile({ webIdentityTokenFile, roleArn, roleSessionName: SESSION_NAME, clientConfig });
    const first = firstProviderFor(credentials, clientConfig);
    if (roleArn === undefined) return first;
    const params = { RoleArn: roleArn, RoleSessionName: SESSION_NAME, ExternalId: externalId };
    return fromTemporaryCredentials({ masterCredentials: first, params, clientConfig });
  };
  const firstName = instanceRole ? "the instance's metadata service" : `the profile ${profile}`;
  return {
    name: roleArn === undefined ? firstName : `the role ${roleArn}`,
    async fetch() {
      const login = await makeProvider()();
      return { login, expiresAtMs: login.expiration?.getTime() };
    },
    close: () => client.close(),
  };
}

/** Returns the credentials that are used as they are, or to assume `RoleArn`. */
function firstProviderFor(credentials: Credentials, clientConfig: object): Provider {
  const {
    instanceRole,
    accessKey = '',
    secretKey,
    sessionToken,
    credentialsFile = '',
    profile = 'default',
  } = credentials;
  if (instanceRole) return () => fromInstance(credentials.roleArn === undefined ? credentials.loginDomain : undefined);
  if (secretKey !== undefined)
    return async () => ({ accessKeyId: accessKey, secretAccessKey: secretKey, sessionToken });
  const sibling = (name: string): string =>
    ['credentials', 'config'].includes(basename(credentialsFile))
      ? join(dirname(credentialsFile), name)
      : credentialsFile;
  return fromIni({
    profile,
    filepath: sibling('credentials'),
    configFilepath: sibling('config'),
    ignoreCache: true,
    clientConfig,
  });
}

/** The library takes the service's address only from the environment, so logins take turns, and each restores it. */
function fromInstance(loginDomain: string | undefined): Promise<AwsCredentials> {
  const login = lastInstanceLogin.then(async () => {
    const before = process.env[METADATA_VARIABLE];
    if (loginDomain !== undefined) process.env[METADATA_VARIABLE] = loginDomain;
    try {
      return await fromInstanceMetadata({ maxRetries: 2 })();
    } finally {
      if (before === undefined) Reflect.deleteProperty(process.env, METADATA_VARIABLE);
      else process.env[METADATA_VARIABLE] = before;
    }
  });
  lastInstanceLogin = login.catch(() => {});
  return login;
}

async function sendFor(client: LoginClient, request: SdkRequest): Promise<{ response: object }> {
  // The library would send the token of a single sign-on to the endpoint that is meant for the token service.
  if (!Buffer.from(request.body ?? '').includes('Action=AssumeRole'))
    throw new Error('single sign-on needs a credential_process, such as aws configure export-credentials');
  const { protocol, hostname, port, path, query } = request;
  const url = new URL(`${protocol}//${hostname}${port ? `:${port}` : ''}${path}${encodeQuery(query)}`);
  const { status, headers, text } = await client.send({ ...request, url });
  return { response: { statusCode: status, headers, body: Readable.from([Buffer.from(text)]) } };
}
