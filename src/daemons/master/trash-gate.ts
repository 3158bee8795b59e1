// The master's part of a pass's deletions: it makes their tasks, and holds them if they are too many.

import { createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { dirname } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { decodeEntries } from '../../ledger/codecs/batches.ts';
import { jobCommand } from '../../model/command-line.ts';
import { enoughFilesFor, excessiveDeletions } from '../../model/deletion-limit.ts';
import type { Entry } from '../../model/entry.ts';
import { escapeLine } from '../../model/escape.ts';
import { trashes, trashKeyOf } from '../../model/job.ts';
import { bytesOf } from '../../model/relative-path.ts';
import type { Run } from '../../model/run.ts';
import { DEFAULT_TASK_ENTRIES } from '../../model/task.ts';
import type { RpcChannel } from '../../process/rpc-channel.ts';
import { trashTasksFor } from '../../scan/trash-planner.ts';
import type { Daemon } from '../daemon.ts';
import { foldersInUse } from './folders-in-use.ts';
import type { ScannerApi, ScanRequest } from './scanner-api.ts';

/** While deletions are held, the source is asked this often about this many of the files. */
const WATCH = { intervalMs: 5000, files: 8 };

export class TrashGate {
  readonly #daemon: Daemon;
  readonly #scanner: RpcChannel<ScannerApi>;
  #watchedAtMs = -Infinity;

  constructor(daemon: Daemon, scanner: RpcChannel<ScannerApi>) {
    this.#daemon = daemon;
    this.#scanner = scanner;
  }

  /** Call it once the pass's copies and moves are done. After a crash, it continues from the plan's cursor. */
  async plan(run: Run, request: ScanRequest): Promise<void> {
    const { ledger, home, log } = this.#daemon;
    const { settings } = run;
    await this.#scanner.call('updateCatalogue', request.cataloguePath);
    await this.#addTasks(run, request);
    const { pass } = (await ledger.runs.get(run.id)) ?? run;
    const enough = enoughFilesFor(pass.trash, settings.maxDeletePercent);
    const recorded = pass.trash.files === 0 ? 0 : await this.#scanner.call('countEarlierCopies', request, enough);
    const excess = excessiveDeletions(pass.trash, { recorded, listed: pass.counts.listed }, settings.maxDeletePercent);
    const listPath = home.heldDeletionsPath(settings.name);
    if (excess === undefined) {
      await rm(listPath, { force: true });
      return ledger.passes.decideTrash(run.id, undefined);
    }
    await mkdir(dirname(listPath), { recursive: true });
    await pipeline(this.#listLines(run.id), createWriteStream(listPath, { flush: true }));
    const cause = `${excess}; ${listPath} lists them; put them back at the source, or allow it with ${jobCommand('resume', '--accept')}`;
    log.error(`job ${settings.name} is interrupted: ${cause}`);
    this.#watchedAtMs = performance.now();
    await ledger.passes.decideTrash(run.id, { cause, settingsKey: trashKeyOf(settings) });
  }

  /** Whether the held deletions are out of date, because the settings have changed or the source has its files again. */
  async isHoldOutdated(run: Run, request: ScanRequest): Promise<boolean> {
    if (run.pass.trash.hold?.settingsKey !== trashKeyOf(run.settings)) return true;
    if (performance.now() - this.#watchedAtMs < WATCH.intervalMs) return false;
    this.#watchedAtMs = performance.now();
    const { value: entries = [] } = await this.#daemon.ledger.outcomes.heldDeletions(run.id).next();
    const stride = Math.ceil(entries.length / WATCH.files);
    return this.#scanner.call(
      'hasAny',
      request,
      entries.filter((_, index) => index % stride === 0),
    );
  }

  async #addTasks(run: Run, request: ScanRequest): Promise<void> {
    const { ledger } = this.#daemon;
    const sparedFolders = trashes(run.settings, 'extra') ? await this.#foldersInUse(run) : [];
    const neighbours = await ledger.neighboursOf(run);
    try {
      let { cursor } = run.pass.trash;
      let findings: Entry[] = [];
      let batches;
      do {
        batches = await ledger.passes.findingsAfter(run.id, cursor);
        cursor = batches.at(-1)?.id ?? cursor;
        for (const entry of batches.flatMap(({ batch }) => decodeEntries(batch))) {
          const isToBeTrashed = entry.mark === 'trash' && trashes(run.settings, entry.details?.finding);
          if (isToBeTrashed && !isExtraInside(entry, sparedFolders)) findings.push(entry);
        }
        if (batches.length > 0 && findings.length < DEFAULT_TASK_ENTRIES) continue;
        const unmoved = await this.#scanner.call('withoutMoved', request, findings);
        await ledger.passes.addTrashTasks(run.id, {
          cursor,
          ...trashTasksFor(await neighbours.withoutTheirs(unmoved)),
        });
        findings = [];
      } while (batches.length > 0);
    } finally {
      neighbours.close();
    }
  }

  /** The scanner resolves the links, since a mount that hangs must not hold up the master. */
  async #foldersInUse(run: Run): Promise<string[]> {
    const { ledger, home } = this.#daemon;
    const otherRuns = await ledger.runs.ofOtherJobs(run.job.id);
    return foldersInUse(run, otherRuns, home, (folder) => this.#scanner.call('resolveLinks', folder));
  }

  async *#listLines(runId: number): AsyncGenerator<string> {
    for await (const entries of this.#daemon.ledger.outcomes.heldDeletions(runId))
      yield entries.map(({ path }) => `${escapeLine(bytesOf(path))}\n`).join('');
  }
}

function isExtraInside({ path, details }: Entry, folders: readonly string[]): boolean {
  return details?.finding === 'extra' && folders.some((folder) => `${path}/`.startsWith(folder));
}
