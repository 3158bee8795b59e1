// `find`: says where the copies of some files lie, when they were made, and how they were verified.

import { catalogueScopeOf } from '../../ledger/codecs/catalogue-scope.ts';
import { currentOutcomes } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { escapeBytes, escapeLine } from '../../model/escape.ts';
import { usageError } from '../../model/ferry-error.ts';
import { destinationsOf, type JobSettings } from '../../model/job.ts';
import { formatLocation } from '../../model/location.ts';
import type { Outcome, Verification } from '../../model/outcome.ts';
import { parseMember } from '../../model/pack.ts';
import type { Run } from '../../model/run.ts';
import { judge } from '../../model/verdict.ts';
import type { FoundFile } from '../../output/commands/found-files.ts';
import { searchCatalogue, type FoundRecord, type Search } from '../../scan/catalogue-search.ts';
import { BAD_COPY, EXCLUDED, UNVERIFIED } from '../../scan/signatures.ts';
import type { LedgerContext } from '../context.ts';
import { latestRunOf } from '../jobs/lookup.ts';
import { changeOnDisk, sourceFolderWith } from './find-on-disk.ts';

/** `typed` is a path from `srcPrefix`, a whole path or address on either side, or a wildcard. */
export async function* findFiles(
  { home, ledger }: LedgerContext,
  nameOrId: string,
  typed: string,
): AsyncGenerator<FoundFile> {
  if (typed === '') throw usageError('the path is empty');
  const { job } = await latestRunOf(ledger, nameOrId);
  const runs = await ledger.runs.ofJob(job.id);
  // With date macros, each run may have folders of its own. The newest run of a scope knows all its overflow folders.
  const settingsByScope = new Map(runs.map(({ settings }) => [catalogueScopeOf(settings), settings]));
  const records = searchCatalogue(home.cataloguePath(job.id), searchesFor(typed, settingsByScope), (sequence) =>
    ledger.catalogueEvents.pageAfter(job.id, sequence),
  );
  const describer = new RecordDescriber(ledger, runs);
  for await (const record of records)
    yield await describer.describe(record, settingsByScope.get(record.scope) as JobSettings);
}

/** Says why the source may have files that `findFiles` does not show, since the job has no record of them. */
export async function whyRecordsMayLack({ ledger }: LedgerContext, nameOrId: string): Promise<string | undefined> {
  const run = await latestRunOf(ledger, nameOrId);
  if (run.state !== 'succeed') return run.state === 'failed' ? 'its latest run has failed' : 'its run has not ended';
  if (run.otherOutstandingRuns > 0) return 'an earlier run has failed';
  return Object.values(judge(run).leftOut).some((count) => count > 0) ? 'it leaves files out' : undefined;
}

/** A whole path is looked for only in the scopes that it lies in. */
function searchesFor(typed: string, settingsByScope: ReadonlyMap<string, JobSettings>): Search[] {
  const withoutFinalSlash = (path: string): string => path.replace(/\/$/, '');
  const inFolders = [...settingsByScope].flatMap(([scope, settings]) => {
    const { source, srcOverflowPrefix = [] } = settings;
    const locations = [
      source,
      ...srcOverflowPrefix.map((prefix) => ({ ...source, prefix })),
      ...destinationsOf(settings),
    ];
    const prefixes = locations.flatMap((location) => [formatLocation(location), location.prefix.replace(/^\/?/, '/')]);
    const prefix = prefixes.find((each) => `${typed}/`.startsWith(each));
    return prefix === undefined ? [] : { scope, text: withoutFinalSlash(typed.slice(prefix.length)), isAnchored: true };
  });
  if (inFolders.length > 0) return inFolders;
  const text = withoutFinalSlash(typed.replace(/^(\.\/|\.$|\/)+/, ''));
  return Array.from(settingsByScope.keys(), (scope) => ({ scope, text, isAnchored: typed.includes('/') }));
}

class RecordDescriber {
  readonly #ledger: Ledger;
  readonly #runNumbers: ReadonlyMap<number | null, number>;
  #lastTask: { id: number; outcomes: ReadonlyMap<number, Outcome> } | undefined;

  constructor(ledger: Ledger, runs: readonly Run[]) {
    this.#ledger = ledger;
    this.#runNumbers = new Map(runs.map(({ id, number }) => [id, number]));
  }

  async describe(record: FoundRecord, settings: JobSettings): Promise<FoundFile> {
    const { path, matchedBy, sizeBytes, copiedMs } = record;
    const folder = escapeLine(
      formatLocation(destinationsOf(settings)[record.destinationIndex ?? 0] ?? settings.destination),
    );
    const [pack, offsetBytes] = record.member === null ? [] : parseMember(record.member);
    const problem = (await this.#problemOf(record)) ?? changeOnDisk(record, settings);
    const source = sourceFolderWith(settings, path) ?? settings.source;
    return {
      path: escapeBytes(path),
      source: escapeLine(source.type === 'http' ? '' : formatLocation(source)) + escapeBytes(path),
      matchedBy,
      hasCopy: problem === null,
      problem,
      copy:
        sizeBytes === null
          ? null
          : {
              location: folder + escapeBytes(pack ?? path),
              packOffset: offsetBytes ?? null,
              bytes: sizeBytes,
              madeAt: copiedMs === null ? null : new Date(copiedMs).toISOString(),
              run: this.#runNumbers.get(record.copiedRunId) ?? null,
              verification: record.verification as Verification | null,
              checksum: record.checksum || null,
            },
    };
  }

  async #problemOf(record: FoundRecord): Promise<string | null> {
    const { state, signature, sizeBytes } = record;
    if (signature.startsWith(EXCLUDED)) return 'importSince leaves it out';
    if (state === 'copied' && sizeBytes !== null) {
      const isDoubted = signature === UNVERIFIED || signature === BAD_COPY;
      return isDoubted ? 'a side has been emptied or replaced since, and no run has looked at the file again' : null;
    }
    if (state === 'kept') return 'a file of the same size was there already, and was kept without being compared';
    if (state === 'different') return 'another file has its name, and overwriteMode keeps that';
    const outcome = await this.#outcomeOf(record);
    const run = this.#runNumbers.get(record.runId);
    const what = `${state === 'failed' ? 'it failed' : 'it was skipped'}${run === undefined ? '' : ` in run ${run}`}`;
    return outcome === undefined ? what : `${what}: ${outcome.reason}`;
  }

  async #outcomeOf({ taskId, index }: FoundRecord): Promise<Outcome | undefined> {
    if (this.#lastTask?.id !== taskId) {
      const task = await this.#ledger.outcomes.task(taskId);
      this.#lastTask = { id: taskId, outcomes: task === undefined ? new Map() : currentOutcomes(task) };
    }
    return this.#lastTask.outcomes.get(index);
  }
}
