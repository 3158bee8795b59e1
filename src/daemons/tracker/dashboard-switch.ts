import { dashboardAddressOf } from '../../config/system-file.ts';
import { messageOf } from '../../model/ferry-error.ts';
import { formatAddress } from '../../model/location.ts';
import type { Dashboard } from '../../web/server.ts';
import type { Daemon } from '../daemon.ts';

const RETRY_MS = 5000;

/** Starts, restarts and stops the dashboard as `sys.properties` changes. Its code is loaded only when it is first needed. */
export class DashboardSwitch {
  readonly #daemon: Daemon;
  #dashboard: Dashboard | undefined;
  /** The address and the token of the running dashboard, as one string that can be compared. */
  #activeSettings: string | undefined;
  #lastFailureMs = -Infinity;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  /** Applies the current settings. It never rejects, so that a failing dashboard cannot stop the tracker's logging. */
  async applySettings(): Promise<void> {
    const { system, log } = this.#daemon;
    const address = dashboardAddressOf(system.settings);
    const token = system.settings.httpToken;
    const wantedSettings = address && JSON.stringify([address, token]);
    if (wantedSettings === this.#activeSettings || performance.now() - this.#lastFailureMs < RETRY_MS) return;
    try {
      await this.close();
      if (address === undefined) return;
      const { serveDashboard } = await import('../../web/server.ts');
      this.#dashboard = await serveDashboard(this.#daemon, address, token);
      this.#activeSettings = wantedSettings;
      log.info(`the dashboard is at http://${formatAddress(address)}/`);
    } catch (error) {
      this.#lastFailureMs = performance.now();
      log.repeatedError(`cannot serve the dashboard: ${messageOf(error)}`);
    }
  }

  async close(): Promise<void> {
    const dashboard = this.#dashboard;
    this.#dashboard = undefined;
    this.#activeSettings = undefined;
    await dashboard?.close();
  }
}
