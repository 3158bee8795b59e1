import { fleetPartOf, type FleetPart, type SystemSettings } from '../config/system-file.ts';
import type { SystemWatcher } from '../config/system-watcher.ts';
import type { Ledger } from '../ledger/ledger.ts';

/** A daemon's `sys.properties`. With a shared ledger, the limits and the time zone are those of the master's machine. */
export class FleetSettings {
  readonly #own: SystemWatcher;
  readonly #ledger: Ledger;
  readonly #ownZone = process.env.TZ ?? Intl.DateTimeFormat().resolvedOptions().timeZone;
  #shared: FleetPart | undefined;
  #published: string | undefined;

  constructor(own: SystemWatcher, ledger: Ledger) {
    this.#own = own;
    this.#ledger = ledger;
  }

  get settings(): SystemSettings {
    return this.#shared === undefined ? this.#own.settings : { ...this.#own.settings, ...this.#shared };
  }

  /** For a master that begins as a standby: its file may be months behind, so only a later edit to it counts. */
  withhold(): void {
    this.#published = JSON.stringify(fleetPartOf(this.#own.settings));
  }

  async publish(): Promise<void> {
    const settings = fleetPartOf(this.#own.settings);
    if (JSON.stringify(settings) === this.#published) return;
    await this.#ledger.unfencedKeyValues.set('fleet', { settings, timeZone: this.#ownZone });
    this.#published = JSON.stringify(settings);
  }

  async fetch(): Promise<void> {
    const note = await this.#ledger.unfencedKeyValues.get('fleet');
    if (note === undefined) return;
    // JSON drops a key that is unset, and this machine's own value must not show through.
    this.#shared = fleetPartOf(note.settings);
    if (note.timeZone !== (process.env.TZ ?? this.#ownZone)) process.env.TZ = note.timeZone;
  }
}
