// An incremental job whose stores change between its runs and during them. No copy may be lost, and once the stores are
// at rest, the job must reach a verdict that lets the source be deleted.

import { setTimeout as sleep } from 'node:timers/promises';
import { ChangeWatch } from './change-watch.ts';
import { CopyHistory } from './copy-history.ts';
import type { Evidence } from './evidence.ts';
import { injectFaults, machineFaults, type Faults } from './faults.ts';
import { fileTreeOf } from './file-tree.ts';
import { JOB, type Testbed } from './testbed.ts';
import type { Volume } from './volume.ts';

const FIRST_RUN_SECONDS = 4;
/** After its processes are killed, a server may still write what it has received. */
const SERVER_SETTLING_MS = 500;

export class RecurringTrial {
  readonly #testbed: Testbed;
  readonly #copies: CopyHistory;
  readonly #watch: ChangeWatch;
  readonly #hasOverwriteMode: boolean;
  #onSourceDelete: string;
  #hasReplacedVolume = false;
  #hasSucceeded = false;

  constructor(testbed: Testbed) {
    this.#testbed = testbed;
    this.#copies = new CopyHistory(testbed);
    this.#watch = new ChangeWatch(testbed);
    this.#onSourceDelete = testbed.random.pick(['trash', 'trash', 'trash', 'trash', 'keep', 'ask']);
    this.#hasOverwriteMode = testbed.random.below(4) === 0;
  }

  async *run(): AsyncGenerator<Evidence> {
    const testbed = this.#testbed;
    const { random, operator, events } = testbed;
    const limit = testbed.limitFor(FIRST_RUN_SECONDS);
    await testbed.submit([
      limit.key,
      'isIncremental=true',
      'incrementalModeInterval=86400',
      `onSourceDelete=${this.#onSourceDelete}`,
      `onExtra=${random.pick(['keep', 'keep', 'trash'])}`,
      ...(this.#hasOverwriteMode ? ['overwriteMode=always'] : []),
    ]);
    yield await this.#runUnderFaults();
    for (const command of ['trigger', 'finish']) {
      await this.#changeBetweenRuns();
      events.push(`| ${command}`);
      this.#watch.reset();
      await operator.must(command, JOB);
      yield await this.#runUnderFaults();
    }
    yield* this.#cutOver();
  }

  /** All faults have ended, so one `retry` and one more `finish` must be enough. */
  async *#cutOver(): AsyncGenerator<Evidence> {
    const testbed = this.#testbed;
    const { operator, events } = testbed;
    let stat = await testbed.stat();
    if (stat.state === 'failed' && stat.files.failed > 0) {
      yield await this.#runCalmly('retry');
      stat = await testbed.stat();
    }
    if (!stat.sourceMayBeDeleted || !(await this.#watch.coversAllChanges(stat))) {
      if (this.#onSourceDelete === 'ask') this.#onSourceDelete = 'trash';
      yield await this.#runCalmly('finish', '--set', `onSourceDelete=${this.#onSourceDelete}`);
      stat = await testbed.stat();
    }
    events.push(stat.verdict);
    if (!stat.sourceMayBeDeleted) throw new Error(`it does not come to an end: ${await operator.must('stat')}`);
    for (const upload of await testbed.destination.store.unfinishedUploads())
      throw new Error(`${upload} was left behind`);
  }

  async #runUnderFaults(): Promise<Evidence> {
    const testbed = this.#testbed;
    const changes = this.#watch.watching({ ...this.#changes(false), ...this.#changesToRunningJob() });
    await injectFaults(testbed, { ...machineFaults(testbed), ...changes }, 2 + testbed.random.below(4));
    return this.#gatherEvidence();
  }

  async #runCalmly(command: string, ...options: string[]): Promise<Evidence> {
    this.#testbed.events.push(`| ${command}`);
    this.#watch.reset();
    await this.#testbed.operator.must(command, JOB, ...options);
    return this.#gatherEvidence();
  }

  async #changeBetweenRuns(): Promise<void> {
    const { random, events, source, destination, tree } = this.#testbed;
    const changes = Object.entries(this.#changes(this.#hasSucceeded && !this.#hasOverwriteMode));
    events.push('|');
    for (const { name, type, volume } of [source, destination]) {
      if (type === 's3' || random.below(6) > 0) continue;
      events.push(`replace the ${name}'s volume`);
      this.#hasReplacedVolume = true;
      await volume.replace();
    }
    await tree.add();
    for (let count = 2 + random.below(4); count > 0; count -= 1) {
      const [name, change] = random.pick(changes);
      events.push(name);
      await change();
    }
  }

  /** With `keepsCutCopies`, what is left of a cut copy must reach the trash before it is replaced. */
  #changes(keepsCutCopies: boolean): Faults {
    const { tree, hasPacks } = this.#testbed;
    // Only the trash can take an old file out of a new directory's way.
    const kindChanges = {
      'a directory becomes a file': () => tree.dropDirectory(true),
      'a file becomes a directory': () => tree.replaceFileWithDirectory(),
    };
    return {
      change: () => tree.mutate('change'),
      shrink: () => tree.mutate('shrink'),
      vanish: () => tree.mutate('vanish'),
      'rename a file': () => tree.rename('file'),
      'rename a directory': () => tree.rename('directory'),
      'swap files': () => tree.swap('file'),
      'swap directories': () => tree.swap('directory'),
      'drop a directory': () => tree.dropDirectory(false),
      ...(this.#onSourceDelete === 'trash' && kindChanges),
      'delete copies': () => this.#copies.damageCopies('delete', false),
      'cut copies': () => this.#copies.damageCopies('cut', keepsCutCopies),
      ...(hasPacks && {
        'delete packs': () => this.#copies.damagePacks('delete'),
        'cut packs': () => this.#copies.damagePacks('cut'),
        'change a byte of packs': () => this.#copies.damagePacks('flip'),
      }),
    };
  }

  #changesToRunningJob(): Faults {
    const { source, destination } = this.#testbed;
    return {
      ...(source.type !== 's3' && { "hide the source's volume": () => this.#hide(source.volume) }),
      ...(destination.type !== 's3' && {
        "hide the destination's volume": () => this.#hide(destination.volume),
        'delete temporaries': () => this.#copies.damageTemporaries('delete'),
        'cut temporaries': () => this.#cutTemporaries(),
      }),
    };
  }

  /** A job that began on the empty volume would rightly take that for its own, and refuse the real one. */
  async #hide(volume: Volume): ReturnType<Volume['hide']> {
    return this.#testbed.hasScanned ? volume.hide() : undefined;
  }

  /** A server fills the gap in a file that is cut while it is open, and only reading the copy back can show that. */
  async #cutTemporaries(): Promise<void> {
    const testbed = this.#testbed;
    const needsKill = testbed.destination.type !== 'local' && testbed.plan.auditMode !== 'detailed';
    if (needsKill)
      await testbed.whileDown(() => sleep(SERVER_SETTLING_MS).then(() => this.#copies.damageTemporaries('cut')));
    else await this.#copies.damageTemporaries('cut');
  }

  /** Waits for the run to end, and looks at the stores. */
  async #gatherEvidence(): Promise<Evidence> {
    const testbed = this.#testbed;
    const exitCode = await testbed.wait((cause) => this.#hasReplacedVolume || cause.includes('trash'));
    this.#hasSucceeded = exitCode === 0;
    const stat = await testbed.stat();
    const { transferred, moved, trashed, failed } = stat.files;
    testbed.events.push(`[${transferred} sent, ${moved} moved, ${trashed} trashed, ${failed} failed]`);
    const copies = await this.#copies.look();
    if (stat.state === 'running' || !(await this.#watch.coversAllChanges(stat))) return { copies };
    const source = fileTreeOf(await testbed.source.store.read());
    const extraLines = (await testbed.report()).rowsOf('extra_list');
    return { copies, verdict: { source, destination: copies.destination, stat, extraLines } };
  }
}
