// The logins to OSS that renew by themselves. Alibaba's own library does each of them.

import { createRequire } from 'node:module';
import type * as Library from '@alicloud/credentials';
import type { BucketLocation, Credentials } from '../../../model/location.ts';
import { LoginClient } from '../login-client.ts';
import type { LoginSource } from '../renewing-login.ts';
import { fetchSession, type Session } from './alicloud-credentials-internals.ts';

// The library reads its own package.json, so it cannot be bundled.
const library = createRequire(import.meta.url)('@alicloud/credentials') as typeof Library;

const SESSION_NAME = 'ferry';

export type AlibabaCredentials = Pick<Session, 'accessKeyId' | 'accessKeySecret'> & Partial<Session>;

/** `credentials` hold the key of their profile, if they name one. */
export function alibabaLoginSource(
  location: BucketLocation,
  credentials: Credentials,
): LoginSource<AlibabaCredentials> {
  const { roleArn, externalId, webIdentityTokenFile, oidcProviderArn = '', instanceRole } = credentials;
  const tokenService = new LoginClient({ ...location, credentials }, 'token');
  const metadataService = new LoginClient({ ...location, credentials }, 'metadata');
  const fetchInstanceRole = (): Promise<Session> =>
    fetchSession(library.ECSRAMRoleCredentialsProvider.builder().build(), metadataService);

  const fetchRole = async (role: string): Promise<Session> => {
    if (webIdentityTokenFile !== undefined) {
      const builder = library.OIDCRoleArnCredentialsProvider.builder()
        .withOIDCProviderArn(oidcProviderArn)
        .withOIDCTokenFilePath(webIdentityTokenFile);
      return fetchSession(builder.withRoleArn(role).withRoleSessionName(SESSION_NAME).build(), tokenService);
    }
    const first = instanceRole ? await fetchInstanceRole() : fixedCredentialsIn(credentials);
    const builder = library.RAMRoleARNCredentialsProvider.builder()
      .withCredentialsProvider(providerOf(first))
      .withExternalId(externalId ?? '');
    return fetchSession(builder.withRoleArn(role).withRoleSessionName(SESSION_NAME).build(), tokenService);
  };
  return {
    name: roleArn === undefined ? "the instance's metadata service" : `the role ${roleArn}`,
    async fetch() {
      const login = await (roleArn === undefined ? fetchInstanceRole() : fetchRole(roleArn));
      return { login, expiresAtMs: Date.parse(login.expiration) || Date.now() };
    },
    close() {
      tokenService.close();
      metadataService.close();
    },
  };
}

function fixedCredentialsIn({ accessKey = '', secretKey = '', sessionToken }: Credentials): AlibabaCredentials {
  return { accessKeyId: accessKey, accessKeySecret: secretKey, securityToken: sessionToken };
}

function providerOf({ accessKeyId, accessKeySecret, securityToken }: AlibabaCredentials) {
  const builder =
    securityToken === undefined
      ? library.StaticAKCredentialsProvider.builder()
      : library.StaticSTSCredentialsProvider.builder().withSecurityToken(securityToken);
  return builder.withAccessKeyId(accessKeyId).withAccessKeySecret(accessKeySecret).build();
}
