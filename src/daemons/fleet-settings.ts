import { fleetPartOf, type FleetPart, type SystemSettings } from '../config/system-file.ts';
import type { SystemWatcher } from '../config/system-watcher.ts';
import type { Ledger } from '../ledger/ledger.ts';

/**
 * A daemon's settings in a fleet. The limits and the time zone come from the master's machine, and all else from this
 * machine's `sys.properties`.
 */
export class FleetSettings {
  readonly #local: SystemWatcher;
  readonly #ledger: Ledger;
  readonly #localTimeZone = process.env.TZ ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  #shared: FleetPart | undefined;
  #publishedJson: string | undefined;

  constructor(local: SystemWatcher, ledger: Ledger) {
    this.#local = local;
    this.#ledger = ledger;
  }

  get settings(): SystemSettings {
    return this.#shared === undefined ? this.#local.settings : { ...this.#local.settings, ...this.#shared };
  }

  /**
   * A master that starts as a standby calls this. Its `sys.properties` may be months out of date, so the file is
   * published only after the next edit.
   */
  markAsPublished(): void {
    this.#publishedJson = JSON.stringify(fleetPartOf(this.#local.settings));
  }

  /** Stores this machine's limits and time zone in the ledger, if the limits have changed. */
  async publish(): Promise<void> {
    const settings = fleetPartOf(this.#local.settings);
    if (JSON.stringify(settings) === this.#publishedJson) return;
    await this.#ledger.unfencedKeyValues.set('fleet', { settings, timeZone: this.#localTimeZone });
    this.#publishedJson = JSON.stringify(settings);
  }

  /** Reads the fleet's limits from the ledger, and gives this process the fleet's time zone. */
  async fetch(): Promise<void> {
    const fleet = await this.#ledger.unfencedKeyValues.get('fleet');
    if (fleet === undefined) return;
    // JSON drops a key that is not set. `fleetPartOf` restores it, so that it hides this machine's own value.
    this.#shared = fleetPartOf(fleet.settings);
    if (fleet.timeZone !== (process.env.TZ ?? this.#localTimeZone)) process.env.TZ = fleet.timeZone;
  }
}
