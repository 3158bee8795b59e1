// Reads the files that hold credentials and certificates. They are read each time a store is opened, so an interrupted
// job picks up new ones.

import { readProfile, readSecretFile } from '../../config/credentials-file.ts';
import { FerryError } from '../../model/ferry-error.ts';
import type { Credentials, ConnectionOptions } from '../../model/location.ts';

export function trustedCertificates({ caFile }: ConnectionOptions): { ca?: Buffer } {
  return caFile === undefined ? {} : { ca: readSecretFile(caFile) };
}

/** Returns the credentials, completed from their profile in `credentialsFile` if they name such a file. */
export function resolveCredentials(credentials: Credentials): Credentials {
  const { credentialsFile, profile = 'default' } = credentials;
  if (credentialsFile === undefined) return credentials;
  const { accessKey = credentials.accessKey, secretKey, sessionToken } = readProfile(credentials);
  if ((secretKey ?? sessionToken) === undefined)
    throw new FerryError('unavailable', `${credentialsFile} has no profile ${profile} with a secret in it`);
  return { ...credentials, accessKey, secretKey, sessionToken };
}
