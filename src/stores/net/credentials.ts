// Reads the files that hold credentials and certificates. They are read each time a store is opened, so an interrupted
// job picks up new ones.

import { readFileSync } from 'node:fs';
import { parse } from 'ini';
import { FerryError } from '../../model/ferry-error.ts';
import type { Credentials, ConnectionOptions } from '../../model/location.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';

/** The key names that the tools of AWS, Alibaba and Azure write, in lower case and without `_`. */
const KEY_PATTERNS = {
  accessKey: /^((aws)?accesskeyid|accountname|user)$/,
  secretKey: /^((aws)?secretaccesskey|accesskeysecret|accountkey|password)$/,
  sessionToken: /^(aws)?(session|security|sts|sas)token$/,
};

export function readSecretFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new FerryError('unavailable', fromSystemError(error, 'read', path).message, { cause: error });
  }
}

export function trustedCertificates({ caFile }: ConnectionOptions): { ca?: Buffer } {
  return caFile === undefined ? {} : { ca: readSecretFile(caFile) };
}

/** Returns the credentials, completed from their profile in `credentialsFile` if they name such a file. */
export function resolveCredentials(credentials: Credentials): Credentials {
  const { credentialsFile, profile = 'default' } = credentials;
  if (credentialsFile === undefined) return credentials;
  const file: unknown = parse(new TextDecoder().decode(readSecretFile(credentialsFile)));
  // The INI parser turns a section name with dots into nested objects.
  const sectionOf = (name: string): unknown =>
    name.split('.').reduce((outer, step) => Reflect.get(Object(outer), step), file);
  const entries = Object.entries(sectionOf(profile) ?? sectionOf(`profile ${profile}`) ?? {});
  const valueOf = (pattern: RegExp): string | undefined =>
    entries.find(([name]) => pattern.test(name.toLowerCase().replaceAll('_', '')))?.[1] as string | undefined;
  const accessKey = valueOf(KEY_PATTERNS.accessKey);
  const secretKey = valueOf(KEY_PATTERNS.secretKey);
  const sessionToken = valueOf(KEY_PATTERNS.sessionToken);
  if ((secretKey ?? sessionToken) === undefined)
    throw new FerryError('unavailable', `${credentialsFile} has no profile ${profile} with a secret in it`);
  return { ...credentials, accessKey: accessKey ?? credentials.accessKey, secretKey, sessionToken };
}
