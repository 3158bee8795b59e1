// Files that hold logins and certificates. They are read whenever a store is opened, so a job that waits picks up new ones.

import { readFileSync } from 'node:fs';
import { parse } from 'ini';
import { FerryError } from '../../model/ferry-error.ts';
import type { Credentials, ConnectionOptions } from '../../model/location.ts';
import { fromSystemError } from '../fs/local/system-errors.ts';

/** As the tools of AWS, Alibaba and Azure write them, in lower case and without `_`. */
const SPELLINGS = {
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

/** With what its profile holds. */
export function resolveCredentials(login: Credentials): Credentials {
  const { credentialsFile, profile = 'default' } = login;
  if (credentialsFile === undefined) return login;
  const file: unknown = parse(new TextDecoder().decode(readSecretFile(credentialsFile)));
  // The parser nests a section whose name has dots.
  const sectionOf = (name: string): unknown =>
    name.split('.').reduce((outer, step) => Reflect.get(Object(outer), step), file);
  const entries = Object.entries(sectionOf(profile) ?? sectionOf(`profile ${profile}`) ?? {});
  const [accessKey, secretKey, sessionToken] = Object.values(SPELLINGS).map(
    (spelling) =>
      entries.find(([name]) => spelling.test(name.toLowerCase().replaceAll('_', '')))?.[1] as string | undefined,
  );
  if ((secretKey ?? sessionToken) === undefined)
    throw new FerryError('unavailable', `${credentialsFile} has no profile ${profile} with a secret in it`);
  return { ...login, accessKey: accessKey ?? login.accessKey, secretKey, sessionToken };
}
