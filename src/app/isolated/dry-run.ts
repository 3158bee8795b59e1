// `check`: finds out what a run would do, and writes nothing. It uses the walker, the planner and the overwrite policy
// of a real run. Only the journal differs: it counts each task instead of storing it.

import { catalogueScopeOf, ownPackFolderOf } from '../../ledger/codecs/catalogue-scope.ts';
import { keepsHardLinks } from '../../model/job-policy.ts';
import { isAudit, trashes } from '../../model/job.ts';
import { firstPass } from '../../model/pass.ts';
import { ROOT, type RelativePath } from '../../model/relative-path.ts';
import type { StoreProfiles } from '../../model/store-profile.ts';
import { copyOfCatalogue } from '../../scan/catalogue-copy.ts';
import { CatalogueView } from '../../scan/catalogue-view.ts';
import { Catalogue } from '../../scan/catalogue.ts';
import type { Sides } from '../../scan/comparing-lister.ts';
import { importListing } from '../../scan/import-listing.ts';
import { firstNamesIn, orderHardLinks } from '../../scan/link-order.ts';
import type { TreeLister } from '../../scan/listing.ts';
import { PackedCopies } from '../../scan/packed-copies.ts';
import { actionPolicyOf } from '../../scan/plan-action.ts';
import { Planner } from '../../scan/planner.ts';
import { TreeWalker, type WalkOptions } from '../../scan/tree-walker.ts';
import type { Source } from '../../stores/contract/source.ts';
import { interceptSource, wrapListing } from '../../stores/middleware/intercept.ts';
import { probeSource } from '../../stores/probe.ts';
import { NEVER_ABORTED } from '../../util/concurrency.ts';
import { SpillMap } from '../../util/spill-map.ts';
import type { Caller } from './caller.ts';
import { DryRunJournal, type DryRunTotals } from './dry-run-journal.ts';
import { beatOnEachCall } from './heartbeat.ts';
import { inspectDestination, type DestinationInspection, type DryRunRequest } from './inspect-destination.ts';
import { openSelection } from './open-selection.ts';

/** What the ledger knows of an earlier job that had the same name and the same ends. */
export interface JobHistory {
  readonly jobId: string;
  readonly cataloguePath: string;
  readonly profiles: StoreProfiles;
}

export interface PlanRequest extends DryRunRequest {
  readonly history?: JobHistory;
  /** The caller is told of each change. That takes a look at the destination for each file. */
  readonly listsChanges: boolean;
}

/** `check --json` prints these fields under these names. */
export interface DryRunResult extends Omit<DestinationInspection, 'readers' | 'profiles'>, DryRunTotals {
  /** The files that the filters leave out, by the first rule that does. */
  readonly filtered: Record<string, number>;
}

/** No run has this id, so every record is of an earlier run. */
const NO_RUN = -1;

export async function dryRun(request: PlanRequest, caller: Caller): Promise<DryRunResult> {
  const { settings, history } = request;
  const { heartbeat } = caller;
  const signal = NEVER_ABORTED;
  const { profile, warnings } = await probeSource(request, signal);
  const opened = await openSelection(settings, profile, heartbeat);
  const archivedPaths = new SpillMap<true>();
  const source = notingArchived(opened.source, archivedPaths);
  const { readers, profiles, ...inspection } = await inspectDestination(
    request,
    await source.stat(ROOT, signal),
    signal,
  );
  // Each look at a file that may be kept shows that the destination still answers.
  const destinations = readers.map((reader) => interceptSource(reader, beatOnEachCall(heartbeat)));
  const stores = {
    source: profile,
    destinations: history?.profiles.destinations.slice(0, profiles.length) ?? profiles,
  };
  const { view, lister = source } = await withHistory(request, { source, destinations, profiles: stores }, caller);
  const journal = new DryRunJournal(settings, source, destinations, {
    writesManifest: inspection.writesManifest,
    archivedPaths,
    onChanges: request.listsChanges ? caller.listChanges : undefined,
  });
  const planner = new Planner(opened.selector, actionPolicyOf(settings), view);
  const firstNames = firstNamesIn(new SpillMap<RelativePath>());
  const linksFiles = !isAudit(settings) && keepsHardLinks(settings, { source: profile, destinations: [] });
  const orderLinks: WalkOptions['orderLinks'] = linksFiles
    ? (page) => orderHardLinks(page, firstNames, view?.hasCopies === true)
    : undefined;
  // A second try at a directory would need its first pages, which this journal does not keep.
  await new TreeWalker({ settings, source: lister, planner, journal, signal, orderLinks, maxTries: 1 }).walk(new Map());
  return {
    ...(await journal.finish()),
    filtered: journal.counts.filteredByRule,
    ...inspection,
    warnings: [...new Set([...warnings, ...opened.warnings, ...inspection.warnings])],
  };
}

/** A job that has no history, and trashes nothing that it has not copied, needs no catalogue: each file gets a task. */
async function withHistory(
  { settings, history }: PlanRequest,
  { source, destinations, profiles }: Pick<Sides, 'source' | 'destinations' | 'profiles'>,
  caller: Caller,
): Promise<{ view?: CatalogueView; lister?: TreeLister }> {
  const needsCatalogue = history !== undefined || trashes(settings, 'extra');
  if (isAudit(settings) || !needsCatalogue || destinations.length === 0) return {};
  const { jobId = '' } = history ?? {};
  const catalogue = new Catalogue(copyOfCatalogue(history?.cataloguePath));
  if (history !== undefined) await catalogue.catchUp(caller.eventsAfter);
  if (trashes(settings, 'stale')) catalogue.indexFileIds();
  // `finish` and `submit --replace` both give a job that is not incremental a run that copies only changes.
  const pass = firstPass(true);
  const view = new CatalogueView(catalogue, { settings, profiles, jobId, runId: NO_RUN, pass, isLastRun: false });
  const packFolder = history && ownPackFolderOf(settings, jobId);
  const packed =
    packFolder &&
    new PackedCopies(
      packFolder,
      catalogue.packRowsOf(catalogueScopeOf(settings)),
      { settings, profiles },
      destinations,
    );
  const lister = await importListing(
    { source, destinations: async () => destinations, profiles, packed: packed || undefined },
    view,
  );
  return { view, lister };
}

/** A task's entries do not say which of them are archived. */
function notingArchived(source: Source, paths: SpillMap<true>): Source {
  return wrapListing(source, async function* (...parameters) {
    for await (const page of source.list(...parameters)) {
      for (const { path, isArchived } of page.entries) if (isArchived) paths.set(path, true);
      yield page;
    }
  });
}
