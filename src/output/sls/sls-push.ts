import type { SystemSettings } from '../../config/system-file.ts';
import { expandEnvironment } from '../../config/values.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { messageOf } from '../../model/ferry-error.ts';
import type { Run } from '../../model/run.ts';
import { outageRetryDelayMs } from '../../util/concurrency.ts';
import { DRS_LOGS, drsRecords, type DrsLog, type DrsRecord } from '../logs/drs-lines.ts';
import { SlsProject } from './sls-client.ts';

/** The service accepts at most 4,096 logs and 10 MB in one request. */
const LOGS_PER_REQUEST = 500;

export interface SlsPushContext {
  readonly ledger: Ledger;
  readonly system: { readonly settings: SystemSettings };
  readonly log: { repeatedError(message: string): void };
}

/**
 * Sends the records of `logPush` to the Simple Log Service. It works in the background and has its own cursor in the
 * ledger, so an outage of the service delays nothing else and loses nothing. After a crash, a batch may be sent twice.
 */
export class SlsPush {
  readonly #context: SlsPushContext;
  #sending: Promise<void> | undefined;
  /** All batches up to this sequence number have been sent, or need no sending. */
  #sentSequence = 0;
  #consecutiveFailures = 0;
  #retryAtMs = 0;

  constructor(context: SlsPushContext) {
    this.#context = context;
  }

  /** Sends the batches that are still unsent, unless it is waiting to retry. It never rejects. */
  catchUp(): Promise<void> {
    if (performance.now() < this.#retryAtMs) return Promise.resolve();
    this.#sending ??= this.#trySend().finally(() => {
      this.#sending = undefined;
    });
    return this.#sending;
  }

  async hasUnsent(jobId: string): Promise<boolean> {
    const { ledger, system } = this.#context;
    if (system.settings.slsEndpoint === undefined) return false;
    const savedSequence = (await ledger.keyValues.get('sls-sequence')) ?? 0;
    const unsent = await ledger.outcomes.after(savedSequence, { jobIds: [jobId], pushed: true });
    return unsent.length > 0;
  }

  async #trySend(): Promise<void> {
    try {
      await this.#send();
      this.#consecutiveFailures = 0;
    } catch (error) {
      this.#consecutiveFailures += 1;
      this.#retryAtMs = performance.now() + outageRetryDelayMs(this.#consecutiveFailures);
      this.#context.log.repeatedError(
        `cannot push logs to the Simple Log Service, and will try again: ${messageOf(error)}`,
      );
    }
  }

  async #send(): Promise<void> {
    const { ledger, system } = this.#context;
    const { slsEndpoint: endpoint, slsAccessKey = '', slsSecretKey = '', uid, region } = system.settings;
    const lastSequence = endpoint === undefined ? 0 : await ledger.outcomes.lastSequence();
    if (endpoint === undefined || lastSequence <= this.#sentSequence) return;
    const credentials = {
      endpoint,
      accessKeyId: expandEnvironment(process.env, slsAccessKey),
      accessKeySecret: expandEnvironment(process.env, slsSecretKey),
    };
    const project = new SlsProject(credentials, `aliyun-oss-import-log-${uid}-${region}`);
    this.#sentSequence = Math.max(this.#sentSequence, (await ledger.keyValues.get('sls-sequence')) ?? 0);
    for (;;) {
      const batches = await ledger.outcomes.after(this.#sentSequence, { pushed: true });
      if (batches.length === 0) break;
      for (const batch of batches) {
        const run = (await ledger.runs.get(batch.runId)) as Run;
        for (const logstore of DRS_LOGS)
          await postRecords(project, logstore, drsRecords(logstore, { uid, region }, run, batch));
        await ledger.keyValues.set('sls-sequence', batch.sequence);
        this.#sentSequence = batch.sequence;
      }
    }
    this.#sentSequence = Math.max(this.#sentSequence, lastSequence);
  }
}

async function postRecords(project: SlsProject, logstore: DrsLog, records: readonly DrsRecord[]): Promise<void> {
  // The service drops logs that are more than a week old, so each log gets the time at which it is sent.
  const logs = records.map((record) => ({
    timestamp: Math.floor(Date.now() / 1000),
    content: Object.fromEntries(Object.entries(record).map(([name, value]) => [name, String(value)])),
  }));
  for (let start = 0; start < logs.length; start += LOGS_PER_REQUEST) {
    await project.post(logstore, logs.slice(start, start + LOGS_PER_REQUEST));
  }
}
