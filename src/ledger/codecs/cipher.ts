// The step of the codecs that encrypts secrets on their way into the ledger, and decrypts them on their way out.

import { scryptSync } from 'node:crypto';
import { isSecret, type Secrecy } from '../../config/key.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { ENCRYPTED_PREFIX } from '../../model/location.ts';
import { decrypt, encrypt } from '../../util/encryption.ts';
import { UNCHANGED_TEXT, type Codec } from './codec.ts';

const KEY_BYTES = 32;

export interface Cipher {
  /** The codec for a text field that needs this protection. */
  codecFor(secrecy: Secrecy): Codec<string>;
}

/** The embedded ledger encrypts nothing. Only its owner may read its file. */
export const NO_CIPHER: Cipher = { codecFor: () => UNCHANGED_TEXT };

/**
 * Stores a value as `ENCRYPTED_PREFIX`, followed by the encryption of the value's JSON text, quotes included. A value
 * that this machine's `ledgerSecret` cannot decrypt stays encrypted in both directions, so that the rest of the job can
 * still be read and changed.
 */
export class SharedLedgerCipher implements Cipher {
  readonly #ledgerSecret: string | undefined;
  readonly #salt: string;
  #derivedKey: Buffer | undefined;

  constructor(ledgerSecret: string | undefined, salt: string) {
    this.#ledgerSecret = ledgerSecret;
    this.#salt = salt;
  }

  codecFor(secrecy: Secrecy): Codec<string> {
    return {
      encode: (value) => this.#encrypt(value, secrecy),
      decode: (stored) => this.#decrypt(stored as string),
    };
  }

  #encrypt(value: string, secrecy: Secrecy): string {
    if (value.startsWith(ENCRYPTED_PREFIX)) return value;
    const key = this.#key();
    if (key !== undefined) return ENCRYPTED_PREFIX + encrypt(key, JSON.stringify(value));
    if (!isSecret(secrecy, value)) return value;
    throw new FerryError(
      'usage',
      "a shared ledger stores credentials only encrypted; set the same ledgerSecret in each machine's sys.properties",
    );
  }

  #decrypt(stored: string): string {
    if (!stored.startsWith(ENCRYPTED_PREFIX)) return stored;
    const key = this.#key();
    const json = key && decrypt(key, stored.slice(ENCRYPTED_PREFIX.length));
    return json === undefined ? stored : (JSON.parse(json) as string);
  }

  /** scrypt is slow by design, so the key is derived only when a job has something to encrypt or decrypt. */
  #key(): Buffer | undefined {
    if (this.#ledgerSecret === undefined) return undefined;
    this.#derivedKey ??= scryptSync(this.#ledgerSecret, this.#salt, KEY_BYTES);
    return this.#derivedKey;
  }
}
