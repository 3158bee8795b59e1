import type { SystemSettings } from '../../config/system-file.ts';
import { credential } from '../../config/values.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { messageOf } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import { outageRetryDelayMs } from '../../util/concurrency.ts';
import { DRS_LOGS, drsRecords } from '../logs/drs-lines.ts';
import { SlsProject } from './sls-client.ts';

/** The service takes 4,096 logs in a request, and at most 10 MB. */
const LOGS_PER_REQUEST = 500;

export interface SlsPushContext {
  readonly ledger: Ledger;
  readonly system: { readonly settings: SystemSettings };
  readonly log: { repeatedError(message: string): void };
}

/**
 * Sends the records of `logPush` to the Simple Log Service, in the background and from a cursor of its own, so that
 * an outage holds nothing else up and loses nothing. After a crash, a batch may be sent twice.
 */
export class SlsPush {
  readonly #context: SlsPushContext;
  #sending: Promise<void> | undefined;
  /** Nothing up to here is left to send. */
  #sequence = 0;
  #failuresInARow = 0;
  #retryAtMs = 0;

  constructor(context: SlsPushContext) {
    this.#context = context;
  }

  /** Never rejects. */
  catchUp(): Promise<void> {
    if (performance.now() < this.#retryAtMs) return Promise.resolve();
    return (this.#sending ??= this.#send()
      .then(() => void (this.#failuresInARow = 0))
      .catch((error: unknown) => {
        this.#failuresInARow += 1;
        this.#retryAtMs = performance.now() + outageRetryDelayMs(this.#failuresInARow);
        this.#context.log.repeatedError(
          `cannot push logs to the Simple Log Service, and will try again: ${messageOf(error)}`,
        );
      })
      .finally(() => (this.#sending = undefined)));
  }

  async hasUnsent(jobId: string): Promise<boolean> {
    const { ledger, system } = this.#context;
    if (system.settings.slsEndpoint === undefined) return false;
    return (
      (await ledger.outcomes.after((await ledger.keyValues.get('sls-sequence')) ?? 0, { jobId, pushed: true })).length >
      0
    );
  }

  async #send(): Promise<void> {
    const { ledger, system } = this.#context;
    const { slsEndpoint: endpoint, slsAccessKey = '', slsSecretKey = '', uid, region } = system.settings;
    const lastSequence = endpoint === undefined ? 0 : await ledger.outcomes.lastSequence();
    if (endpoint === undefined || lastSequence <= this.#sequence) return;
    const login = {
      endpoint,
      accessKeyId: credential(process.env, slsAccessKey),
      accessKeySecret: credential(process.env, slsSecretKey),
    };
    const project = new SlsProject(login, `aliyun-oss-import-log-${uid}-${region}`);
    this.#sequence = Math.max(this.#sequence, (await ledger.keyValues.get('sls-sequence')) ?? 0);
    for (let batches; (batches = await ledger.outcomes.after(this.#sequence, { pushed: true })).length > 0;) {
      for (const batch of batches) {
        const run = (await ledger.runs.get(batch.runId)) as Run;
        for (const store of DRS_LOGS) {
          // The service drops logs that are dated over a week back, so each is dated as it is sent.
          const logs = drsRecords(store, { uid, region }, run, batch).map((record) => ({
            timestamp: Math.floor(Date.now() / 1000),
            content: Object.fromEntries(Object.entries(record).map(([name, value]) => [name, String(value)])),
          }));
          for (let at = 0; at < logs.length; at += LOGS_PER_REQUEST)
            await project.post(store, logs.slice(at, at + LOGS_PER_REQUEST));
        }
        await ledger.keyValues.set('sls-sequence', batch.sequence);
        this.#sequence = batch.sequence;
      }
    }
    this.#sequence = Math.max(this.#sequence, lastSequence);
  }
}
