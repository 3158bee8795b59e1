import { encodeOutcomes } from '../../ledger/codecs/batches.ts';
import { encodeWithCounts } from '../../ledger/codecs/task-records.ts';
import type { Entry } from '../../model/entry.ts';
import { hasKind } from '../../model/ferry-error.ts';
import { entryAt, failedOutcome, type Outcome } from '../../model/outcome.ts';
import { parentOf, type RelativePath } from '../../model/relative-path.ts';
import type { EncodedOutcomes } from '../../model/task.ts';
import { forEachConcurrently } from '../../util/concurrency.ts';
import { takenName } from '../actions/existing-copy.ts';
import { mustBeNew } from '../actions/overwrite-policy.ts';
import { MAX_ATTEMPTS, requireOwnFault, withAttempts } from '../attempts.ts';
import type { TransferContext, FileItem } from '../context.ts';
import { abandon } from '../stream/file-copy.ts';
import { requireWritable } from './write-probe.ts';

const WAIT_MS = 1000;
/** A thread's first groups are small, so that files show soon after a job begins or goes on. */
const FIRST_WAIT_MS = 100;
/** Under a limit there is time to spare, and progress should show as evenly as the bytes flow. */
const LIMITED_WAIT_MS = 200;

export interface Books {
  storeIntent(batch: Buffer): Promise<void>;
  record(outcomes: EncodedOutcomes): Promise<void>;
}

interface Member {
  /** Undefined once its temporary is found to be lost. The task then stays unfinished, and is taken up again. */
  outcome: Outcome | undefined;
  /** Present while the outcome waits for its temporary to be published. */
  staged: FileItem | undefined;
}

/**
 * Makes outcomes durable, many at a time: sync the temporaries, store the intent, rename, sync the directories,
 * record. So a name never stands for a partial file, the ledger never claims more than the disk holds, and a crash
 * between the two leaves an intent from which the successor can tell.
 */
export class GroupCommit {
  readonly #context: TransferContext;
  readonly #entries: readonly Entry[];
  readonly #books: Books;
  readonly #onFailure: (error: unknown) => void;
  #waiting: Member[] = [];
  #timer: NodeJS.Timeout | undefined;
  #commits: Promise<void> = Promise.resolve();

  /** A task that yields still commits what it has copied, so `context` must have a signal that does not fire then. */
  constructor(context: TransferContext, entries: readonly Entry[], books: Books, onFailure: (error: unknown) => void) {
    this.#context = context;
    this.#entries = entries;
    this.#books = books;
    this.#onFailure = onFailure;
  }

  add(outcome: Outcome, staged?: FileItem): void {
    this.#waiting.push({ outcome, staged });
    this.#timer ??= setTimeout(() => void this.flush(), this.#waitMs());
  }

  /** Resolves once all that was added is recorded, or has been given up and reported to `onFailure`. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#commits = this.#commits.then(async () => {
      clearTimeout(this.#timer);
      this.#timer = undefined;
      const group = this.#waiting;
      this.#waiting = [];
      try {
        if (group.length > 0) await this.#commit(group);
      } catch (error) {
        this.#onFailure(error);
        await this.#giveUp(group);
      }
    });
    return this.#commits;
  }

  #waitMs(): number {
    const { byteLimiter, fileLimiter, openedMs } = this.#context;
    const mostMs = byteLimiter.isLimited || fileLimiter.isLimited ? LIMITED_WAIT_MS : WAIT_MS;
    return Math.min(mostMs, FIRST_WAIT_MS + performance.now() - openedMs);
  }

  async #commit(group: readonly Member[]): Promise<void> {
    const { destination, signal } = this.#context;
    const outcomes = (): Outcome[] => group.flatMap((member) => member.outcome ?? []);
    // An upload is durable, and has its name, once the store has answered.
    if (destination.capabilities.upload) return this.#books.record(encodeWithCounts(this.#entries, outcomes()));
    // If the mount has gone, these files lie on the disk beneath it.
    await destination.check(signal);
    const staged = group.filter((member) => member.staged !== undefined);
    /** Present if all went as intended, and need not be packed again. */
    let intent: Buffer | undefined;
    if (staged.length > 0) {
      await destination.syncFiles(
        staged.map((member) => (member.staged as FileItem).temporary),
        signal,
      );
      const intended = staged.map((member) => member.outcome as Outcome);
      const batch = encodeOutcomes(intended);
      await this.#books.storeIntent(batch);
      await forEachConcurrently(staged, destination.capabilities.concurrency, (member) => this.#publish(member));
      if (group.every((member, at) => member.outcome === intended[at])) intent = batch;
    }
    if (this.#context.settings.jobType === 'import')
      await destination.syncDirectories(await this.#changedDirectories(outcomes()), signal);
    if (outcomes().length > 0) await this.#books.record(encodeWithCounts(this.#entries, outcomes(), intent));
  }

  async #publish(member: Member): Promise<void> {
    const { destination, settings, signal } = this.#context;
    const item = member.staged as FileItem;
    try {
      await destination.publish(item.temporary, signal, mustBeNew(settings, item.hasBadCopy));
    } catch (error) {
      await requireOwnFault(this.#context, error);
      await abandon(this.#context, item);
      member.outcome = await this.#outcomeAfter(error, item);
    }
    member.staged = undefined;
  }

  /** Undefined if the file is to be copied again. That takes a new epoch, since the intent of this one vouches for a whole temporary. */
  async #outcomeAfter(error: unknown, item: FileItem): Promise<Outcome | undefined> {
    const context = this.#context;
    const { index, entry } = item;
    if (hasKind(error, 'name-taken'))
      return withAttempts(context, index, entry, async () => (await takenName(context, item)) ?? Promise.reject(error));
    if (hasKind(error, 'not-found') && item.timesStaged + 1 < MAX_ATTEMPTS) return undefined;
    await requireWritable(context, entry, error);
    return failedOutcome(index, entry, error, Date.now());
  }

  async #changedDirectories(outcomes: readonly Outcome[]): Promise<Set<RelativePath>> {
    const directories = new Set<RelativePath>();
    for (const { index, status } of outcomes) {
      const { path, kind } = entryAt(this.#entries, index);
      if (status !== 'done') continue;
      if (kind !== 'directory') directories.add(parentOf(path));
      else if (await this.#isDirectory(path)) directories.add(path);
    }
    return directories;
  }

  /** A `copy` task lets a directory pass that it could not make. */
  async #isDirectory(path: RelativePath): Promise<boolean> {
    const found = await this.#context.destination.stat(path, this.#context.signal).catch(() => undefined);
    return found?.kind === 'directory';
  }

  /** After a failed sync, nothing in the group can be trusted. */
  async #giveUp(group: readonly Member[]): Promise<void> {
    this.#context.noteOrphanedTemporary();
    for (const { staged } of group) if (staged !== undefined) await abandon(this.#context, staged).catch(() => {});
  }
}
