import { dashboardAddressOf } from '../../config/system-file.ts';
import { messageOf } from '../../model/ferry-error.ts';
import { formatAddress } from '../../model/location.ts';
import type { Dashboard } from '../../web/server.ts';
import type { Daemon } from '../daemon.ts';

const RETRY_MS = 5000;

/** Keeps the dashboard as `sys.properties` says. While it is off, none of its code is loaded. */
export class DashboardSwitch {
  readonly #daemon: Daemon;
  #dashboard: Dashboard | undefined;
  #servedAs: string | undefined;
  #failedMs = -Infinity;

  constructor(daemon: Daemon) {
    this.#daemon = daemon;
  }

  /** Never rejects: the logs matter more. */
  async follow(): Promise<void> {
    const { system, log } = this.#daemon;
    const [address, token] = [dashboardAddressOf(system.settings), system.settings.httpToken];
    const wanted = address && JSON.stringify([address, token]);
    if (wanted === this.#servedAs || performance.now() - this.#failedMs < RETRY_MS) return;
    try {
      await this.close();
      if (address === undefined) return;
      this.#dashboard = await (await import('../../web/server.ts')).serveDashboard(this.#daemon, address, token);
      this.#servedAs = wanted;
      log.info(`the dashboard is at http://${formatAddress(address)}/`);
    } catch (error) {
      this.#failedMs = performance.now();
      log.repeatedError(`cannot serve the dashboard: ${messageOf(error)}`);
    }
  }

  async close(): Promise<void> {
    const dashboard = this.#dashboard;
    this.#dashboard = this.#servedAs = undefined;
    await dashboard?.close();
  }
}
