// A URL's query or user name may be a login, so a shared ledger holds such a URL only encrypted.

import { FerryError } from '../../model/ferry-error.ts';
import type { Anchor } from '../../model/store-profile.ts';
import { decrypt, encrypt } from '../../util/encryption.ts';

export type ListAnchor = Pick<Anchor, 'secretKey'>;

/** No URL starts so. */
const ENCRYPTED = '!';

export function locatorOf(url: string, { secretKey }: ListAnchor): string {
  if (secretKey === undefined || !/\?|\/\/[^/]*@/.test(url)) return url;
  if (secretKey === null) {
    const remedy = "set the same ledgerSecret in each machine's sys.properties, and start a new run";
    throw new FerryError('unsupported', `a shared ledger keeps a URL with a query only encrypted; ${remedy}`);
  }
  return ENCRYPTED + encrypt(Buffer.from(secretKey, 'base64'), url);
}

export function urlOf(locator: string, { secretKey }: ListAnchor): string {
  if (!locator.startsWith(ENCRYPTED)) return locator;
  const url = decrypt(Buffer.from(secretKey ?? '', 'base64'), locator.slice(ENCRYPTED.length));
  if (url === undefined)
    throw new FerryError('unavailable', "this machine's ledgerSecret does not open the list's URLs");
  return url;
}
