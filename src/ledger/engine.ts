import type { Wakeup } from '../process/wakeup.ts';
import type { Cipher } from './codecs/cipher.ts';
import type { Database } from './schema.ts';

/** What the two databases do differently. Both run one write at a time, each whole or not at all. */
export interface Engine {
  /** Its writes are refused once the member that it is fenced to has lost its place. */
  readonly database: Database;
  readonly unfenced: Database;
  /** A shared ledger's second connection. It takes no lock and promises no durability, so nothing holds it up. */
  readonly side?: Database;
  readonly wakeup: Wakeup;
  readonly cipher: Cipher;
  fenceTo(memberId: number): void;
  close(): Promise<void>;
}

/** The server cannot be reached. What was being written may or may not have been. It is no store's fault, so no `FerryError`. */
export class LedgerOutage extends Error {
  readonly code = 'LEDGER_OUTAGE';
}
