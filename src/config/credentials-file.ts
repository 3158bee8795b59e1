// Reads a profile from the INI files that the tools of AWS, Alibaba and Azure write.

import { readFileSync } from 'node:fs';
import { parse } from 'ini';
import { FerryError, messageOf } from '../model/ferry-error.ts';
import type { Credentials } from '../model/location.ts';

/** The names of a profile's keys, in lower case and without `_`. */
const KEY_PATTERNS = {
  accessKey: /^((aws)?accesskeyid|accountname|user)$/,
  secretKey: /^((aws)?secretaccesskey|accesskeysecret|accountkey|password)$/,
  sessionToken: /^((aws)?(session|security|sts|sas)token|sharedaccesssignature)$/,
  /** Only AWS's own library can follow these keys. */
  awsLogin: /^(credentialprocess|credentialsource|sourceprofile|webidentitytokenfile|ssosession|ssostarturl)$/,
};

export interface Profile extends Pick<Credentials, 'accessKey' | 'secretKey' | 'sessionToken'> {
  /** The profile says how to get credentials, and holds none. */
  readonly isAwsLogin: boolean;
  /** The endpoint that an Azure connection string names. */
  readonly endpoint?: string;
}

export function readSecretFile(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    throw new FerryError('unavailable', `cannot read ${path}: ${messageOf(error)}`, { cause: error });
  }
}

/** The credentials must name a `credentialsFile`. A profile that the file lacks is empty. */
export function readProfile({ credentialsFile, profile }: Credentials): Profile {
  const text = new TextDecoder().decode(readSecretFile(credentialsFile as string));
  // The INI parser takes `;` for the start of a comment, and a connection string has one between its fields.
  const file: unknown = parse(text.replace(/^\s*connection_string\s*=(.*)$/gim, (_, value: string) => fieldsOf(value)));
  // The INI parser turns a section name with dots into nested objects.
  const sectionOf = (name: string): unknown =>
    name.split('.').reduce((outer, step) => Reflect.get(Object(outer), step), file);
  // Azure's CLI has no profiles, and keeps its keys in the section `storage`.
  const names = profile === undefined ? ['default', 'profile default', 'storage'] : [profile, `profile ${profile}`];
  const entries = Object.entries(names.map(sectionOf).find((section) => section !== undefined) ?? {});
  const valueOf = (pattern: RegExp): string | undefined =>
    entries.find(([name]) => pattern.test(name.toLowerCase().replaceAll('_', '')))?.[1] as string | undefined;
  // Azure's CLI writes `account` and `key`, which mean other things beside the keys of another tool.
  const accessKey = valueOf(KEY_PATTERNS.accessKey) ?? valueOf(/^account$/);
  const secretKey = valueOf(KEY_PATTERNS.secretKey) ?? valueOf(/^key$/);
  const suffix = valueOf(/^endpointsuffix$/);
  return {
    accessKey,
    secretKey,
    sessionToken: valueOf(KEY_PATTERNS.sessionToken),
    isAwsLogin: secretKey === undefined && valueOf(KEY_PATTERNS.awsLogin) !== undefined,
    endpoint: valueOf(/^blobendpoint$/) ?? (suffix && accessKey && `${accessKey}.blob.${suffix}`),
  };
}

/** Returns the fields of a connection string as lines of an INI file. */
function fieldsOf(connectionString: string): string {
  return connectionString
    .trim()
    .replace(/^["']|["']$/g, '')
    .replaceAll(';', '\n');
}
