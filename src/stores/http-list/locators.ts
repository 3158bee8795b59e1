// An entry's locator is its URL. A URL's query or user name may hold credentials, so a shared ledger stores such a URL
// encrypted.

import { FerryError } from '../../model/ferry-error.ts';
import type { StoreProfile } from '../../model/store-profile.ts';
import { decrypt, encrypt } from '../../util/encryption.ts';

export type ListProfile = Pick<StoreProfile, 'secretKey'>;

/** No URL starts with this character. Locators are stored in the ledger, so it must not change. */
const ENCRYPTED_PREFIX = '!';

export function locatorOf(url: string, { secretKey }: ListProfile): string {
  if (secretKey === undefined || !/\?|\/\/[^/]*@/.test(url)) return url;
  if (secretKey === null) {
    const remedy = "set the same ledgerSecret in each machine's sys.properties";
    throw new FerryError('unsupported', `a shared ledger keeps a URL with a query only encrypted; ${remedy}`);
  }
  return ENCRYPTED_PREFIX + encrypt(Buffer.from(secretKey, 'base64'), url);
}

export function urlOf(locator: string, { secretKey }: ListProfile): string {
  if (!locator.startsWith(ENCRYPTED_PREFIX)) return locator;
  const url = decrypt(Buffer.from(secretKey ?? '', 'base64'), locator.slice(ENCRYPTED_PREFIX.length));
  if (url === undefined)
    throw new FerryError('unavailable', "this machine's ledgerSecret cannot decrypt the list's URLs");
  return url;
}
