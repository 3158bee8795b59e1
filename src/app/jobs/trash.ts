// The use case `trash`: shows, restores or empties the trash of a job, or of a destination folder.

import { existsSync } from 'node:fs';
import { posix } from 'node:path';
import { decodeEntries } from '../../ledger/codecs/batches.ts';
import { currentOutcomes } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { commandLine, shellWord } from '../../model/command-line.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { keepsModes } from '../../model/job-policy.ts';
import { destinationsOf } from '../../model/job.ts';
import { formatLocation, isBucket, locationKey } from '../../model/location.ts';
import { entryAt, isHiddenByDeleteMarker } from '../../model/outcome.ts';
import type { RelativePath } from '../../model/relative-path.ts';
import type { Run } from '../../model/run.ts';
import { formatCount } from '../../model/units.ts';
import type { LedgerContext } from '../context.ts';
import { runIsolated } from '../isolated/run-isolated.ts';
import type { TrashAction, TrashLocation, TrashPart } from '../isolated/trash.ts';
import { latestRunOf } from './lookup.ts';

/** A bucket may take a quarter of an hour to copy one large object back. */
const HELPER_TIMEOUT_MS = 1_000_000;

/** What `trash --json` gives. Fields may be added, and none is renamed or removed. */
export interface TrashReport {
  /** What the trash holds, or what has just been restored or deleted. */
  readonly files: number;
  readonly bytes: number;
  readonly runs: readonly TrashPart[];
  readonly errors: readonly string[];
}

export async function manageTrash(
  context: LedgerContext,
  jobOrFolder: string,
  action: TrashAction,
  runNumbers: readonly number[] | undefined,
): Promise<TrashReport> {
  const { ledger } = context;
  const isFolder =
    jobOrFolder.includes('/') || ((await ledger.runs.latest(jobOrFolder)).length === 0 && existsSync(jobOrFolder));
  const latest = isFolder ? undefined : await latestRunOf(ledger, jobOrFolder);
  const runs = latest === undefined ? [] : await ledger.runs.ofJob(latest.job.id);
  const locations = latest === undefined ? [folderLocation(context, jobOrFolder)] : locationsOf(runs, latest);
  const parts: TrashPart[] = [];
  const errors: string[] = [];
  await runIsolated(latest?.settings.name ?? 'trash', HELPER_TIMEOUT_MS, async (helper) => {
    for (const place of locations) {
      try {
        parts.push(...(await helper.call('trash', place, { action, jobId: latest?.job.id, runNumbers })));
        const inBucket = runs.filter(
          ({ settings, number }) =>
            isBucket(place.location) &&
            (runNumbers?.includes(number) ?? true) &&
            locationKey(settings.destination) === locationKey(place.location),
        );
        for (const run of inBucket) {
          const hidden = await hiddenPartOf(ledger, run, (paths) =>
            helper.call('hiddenVersions', place, paths, action === 'restore'),
          );
          if (hidden.files === 0) continue;
          if (action !== 'empty') parts.push(hidden);
          else
            context.warn(
              `ferry removes no version, so the bucket keeps ${formatCount(hidden.files, 'file')} of run ${run.number}`,
            );
        }
      } catch (error) {
        errors.push(`${formatLocation(place.location)}: ${messageOf(error)}`);
      }
    }
  });
  const sum = (field: 'files' | 'bytes' | 'left'): number => parts.reduce((total, part) => total + part[field], 0);
  if (sum('left') > 0)
    errors.push(
      `the trash still has ${formatCount(sum('left'), 'file')} whose name is taken at the destination; move what has the name away, and repeat ${commandLine(`trash ${shellWord(jobOrFolder)} --restore`)}`,
    );
  return { files: sum('files'), bytes: sum('bytes'), runs: parts.sort((a, b) => a.run - b.run), errors };
}

/**
 * Like `manageTrash`, for a caller who has been shown `expectedFiles` files. It refuses if the trash holds another number,
 * and leaves alone what runs add to it after the count.
 */
export async function manageTrashAsShown(
  context: LedgerContext,
  jobId: string,
  action: TrashAction,
  runNumbers: readonly number[] | undefined,
  expectedFiles: number,
): Promise<TrashReport> {
  const before = await latestRunOf(context.ledger, jobId);
  const { files, runs, errors } = await manageTrash(context, jobId, 'show', runNumbers);
  if (files !== expectedFiles)
    throw new FerryError('refused', `the trash holds ${formatCount(files, 'file')} by now, so nothing was changed`);
  const countedRuns = runs.map(({ run }) => run);
  if (action === 'empty') {
    if (errors.length > 0)
      throw new FerryError('refused', `nothing was deleted, because the count is not complete: ${errors.join('; ')}`);
    for (const latest of [before, await latestRunOf(context.ledger, jobId)]) requireAtRest(latest, countedRuns);
  }
  return manageTrash(context, jobId, action, countedRuns);
}

/** Throws if one of these runs is in progress or queued for a retry, unless the job is paused. */
function requireAtRest({ state, number, job: { settings, scheduleState } }: Run, runNumbers: readonly number[]): void {
  if (state !== 'running' || scheduleState.hold !== undefined) return;
  const active = [number, ...(scheduleState.retries ?? [])].find((each) => runNumbers.includes(each));
  if (active !== undefined)
    throw new FerryError(
      'refused',
      `run ${active} may still add files to the trash, so nothing was deleted; first: ${commandLine(`pause ${settings.name}`)}`,
    );
}

function folderLocation({ currentDirectory }: LedgerContext, folder: string): TrashLocation {
  const prefix = posix.join(posix.resolve(currentDirectory(), folder), '/');
  return { location: { type: 'local', prefix }, profile: undefined, keepsModes: true };
}

/** Each destination folder that a run has used, with its newest profile and the job's present credentials. */
function locationsOf(runs: readonly Run[], { job }: Run): TrashLocation[] {
  const byKey = new Map<string, TrashLocation>();
  for (const { settings, profiles } of runs) {
    for (const [index, location] of destinationsOf(settings).entries()) {
      const profile = profiles?.destinations[index];
      if (profile === undefined) continue;
      const current = { ...job.settings.destination, prefix: location.prefix };
      const withCredentials = locationKey(current) === locationKey(location) ? current : location;
      byKey.set(locationKey(location), { location: withCredentials, profile, keepsModes: keepsModes(settings) });
    }
  }
  return [...byKey.values()];
}

/** In a bucket with versioning, only the ledger knows which delete markers are the job's. */
async function hiddenPartOf(
  ledger: Ledger,
  run: Run,
  visit: (paths: RelativePath[]) => Promise<Pick<TrashPart, 'files' | 'bytes'>>,
): Promise<TrashPart> {
  const part = { jobId: run.job.id, run: run.number, place: 'hidden by delete markers', files: 0, bytes: 0, left: 0 };
  for await (const task of ledger.outcomes.tasksOf(run.id, undefined, 'trash')) {
    const entries = decodeEntries(task.entries);
    const hidden = [...currentOutcomes(task).values()].filter(isHiddenByDeleteMarker);
    const { files, bytes } = await visit(hidden.map(({ index }) => entryAt(entries, index).path));
    part.files += files;
    part.bytes += bytes;
  }
  return part;
}
