import type { Wakeup } from '../process/wakeup.ts';
import type { Cipher } from './codecs/cipher.ts';
import type { Database } from './schema.ts';

/** What differs between SQLite and PostgreSQL. Both run one write at a time, and each write is atomic. */
export interface Engine {
  /** The main connection. After `fenceTo`, it refuses every write unless that member is active. */
  readonly database: Database;
  /** The main connection without that check, for writes that a member must make while it is not active. */
  readonly unfenced: Database;
  /**
   * Only a shared ledger has this second connection. It takes no lock and does not wait for the disk, so no other write
   * delays it. Its writes may be lost in a crash.
   */
  readonly nonBlocking?: Database;
  readonly wakeup: Wakeup;
  readonly cipher: Cipher;
  fenceTo(memberId: number): void;
  close(): Promise<void>;
}

/**
 * The ledger's server cannot be reached, so a write in progress may or may not have been committed. This is not a
 * `FerryError`, because no store is at fault.
 */
export class LedgerOutage extends Error {
  readonly code = 'LEDGER_OUTAGE';
}
