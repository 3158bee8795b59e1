// The logins to Azure that renew by themselves. Microsoft's own library, MSAL, does each of them.

import { AsyncLocalStorage } from 'node:async_hooks';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import {
  ConfidentialClientApplication,
  ManagedIdentityApplication,
  type AuthenticationResult,
  type INetworkModule,
  type NetworkRequestOptions,
  type NetworkResponse,
  type NodeAuthOptions,
} from '@azure/msal-node';
import { readSecretFile } from '../../../config/credentials-file.ts';
import type { BucketLocation, Credentials } from '../../../model/location.ts';
import { LoginClient } from '../login-client.ts';
import type { LoginSource } from '../renewing-login.ts';

const RESOURCE = 'https://storage.azure.com';

/** MSAL keeps the first network client of a managed identity for good, so all logins share one, which finds their own. */
const currentClient = new AsyncLocalStorage<LoginClient>();
const networkClient: INetworkModule = {
  sendGetRequestAsync: (url, options) => send('GET', url, options),
  sendPostRequestAsync: (url, options) => send('POST', url, options),
};

/** The login is a bearer token. */
export function azureLoginSource(location: BucketLocation): LoginSource<string> {
  const { instanceRole, clientId } = location.credentials;
  const client = new LoginClient(location, instanceRole ? 'metadata' : 'token');
  return {
    name: instanceRole ? "the instance's metadata service" : `the service principal ${clientId}`,
    async fetch() {
      const result = await currentClient.run(client, () =>
        instanceRole ? fetchManaged(clientId) : fetchPrincipal(location),
      );
      if (!result?.accessToken) throw new Error('its reply has no token');
      return { login: result.accessToken, expiresAtMs: result.expiresOn?.getTime() };
    },
    close: () => client.close(),
  };
}

function fetchManaged(userAssignedClientId: string | undefined): Promise<AuthenticationResult> {
  const application = new ManagedIdentityApplication({
    managedIdentityIdParams: { userAssignedClientId },
    system: { networkClient, disableInternalRetries: true },
  });
  return application.acquireToken({ resource: RESOURCE, forceRefresh: true });
}

function fetchPrincipal({ domain, credentials }: BucketLocation): Promise<AuthenticationResult | null> {
  const auth = {
    clientId: credentials.clientId ?? '',
    authority: `https://${authorityFor(new URL(domain).hostname)}/${credentials.tenantId}`,
    ...proofIn(credentials),
  };
  const application = new ConfidentialClientApplication({ auth, system: { networkClient } });
  return application.acquireTokenByClientCredential({ scopes: [`${RESOURCE}/.default`], skipCache: true });
}

function authorityFor(hostname: string): string {
  if (hostname.endsWith('.chinacloudapi.cn')) return 'login.chinacloudapi.cn';
  return hostname.endsWith('.usgovcloudapi.net') ? 'login.microsoftonline.us' : 'login.microsoftonline.com';
}

/** The files are read for each login, since a platform replaces them before they expire. */
function proofIn({ clientSecret, privateKeyFile, webIdentityTokenFile }: Credentials): Partial<NodeAuthOptions> {
  if (webIdentityTokenFile !== undefined)
    return { clientAssertion: new TextDecoder().decode(readSecretFile(webIdentityTokenFile)).trim() };
  if (privateKeyFile === undefined) return { clientSecret };
  const pem = readSecretFile(privateKeyFile);
  const thumbprintSha256 = new X509Certificate(pem).fingerprint256.replaceAll(':', '');
  const privateKey = createPrivateKey(pem).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { clientCertificate: { thumbprintSha256, privateKey } };
}

async function send<Body>(
  method: string,
  url: string,
  options?: NetworkRequestOptions,
): Promise<NetworkResponse<Body>> {
  const { status, headers, text } = await (currentClient.getStore() as LoginClient).send({
    method,
    url: new URL(url),
    headers: options?.headers ?? {},
    body: options?.body,
  });
  return { status, headers, body: JSON.parse(text) as Body };
}
