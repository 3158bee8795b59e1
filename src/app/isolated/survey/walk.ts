// `survey`: walks a source as a job would, and adds up what it lists. It reads no content, and writes nothing.

import type { Entry } from '../../../model/entry.ts';
import { FerryError, isStoreWide } from '../../../model/ferry-error.ts';
import { formatLocation } from '../../../model/location.ts';
import { DEFAULT_PACK_BELOW_BYTES } from '../../../model/pack.ts';
import { ROOT, type RelativePath } from '../../../model/relative-path.ts';
import { addTo, type Survey, type SurveyDecision } from '../../../model/survey.ts';
import { formatBytes } from '../../../model/units.ts';
import { requireWalkableDepth } from '../../../scan/tree-walker.ts';
import { foldedName } from '../../../stores/fs/name-collisions.ts';
import { probeSource } from '../../../stores/probe.ts';
import { forEachConcurrently, NEVER_ABORTED } from '../../../util/concurrency.ts';
import { SpillMap } from '../../../util/spill-map.ts';
import type { DryRunRequest } from '../inspect-destination.ts';
import { openSelection, type Selection } from '../open-selection.ts';
import { Breakdowns } from './breakdowns.ts';
import { Decisions, markedFolderOf, nameTopicOf, TOPICS, type Topic } from './decisions.ts';
import { FileAccess } from './file-access.ts';
import { nameRulesFor, TWINS } from './name-rules.ts';

const DIRECTORIES_PER_BATCH = 1000;
/** With fewer small files than this, or if they are under half of all, packs save too little to be worth it. */
const MIN_FILES_FOR_PACKS = 10_000;

export interface SurveyRequest extends DryRunRequest {
  /** Without one, the destination in the settings is a placeholder. */
  readonly hasDestination: boolean;
}

export async function surveySource(request: SurveyRequest, heartbeat: () => void): Promise<Survey> {
  const { profile, warnings } = await probeSource(request, NEVER_ABORTED);
  const selection = await openSelection(request.settings, profile, heartbeat, {
    showsOwners: true,
    showsOpenFiles: true,
  });
  const survey = await new Surveyor(request, selection).run();
  return { ...survey, warnings: [...new Set([...warnings, ...selection.warnings])] };
}

class Surveyor {
  readonly #request: SurveyRequest;
  readonly #selection: Selection;
  readonly #access: FileAccess;
  readonly #names: ReturnType<typeof nameRulesFor>;
  readonly #breakdowns = new Breakdowns();
  readonly #decisions = new Decisions();
  readonly #totals = { files: 0, bytes: 0, directories: 0, links: 0, filtered: { files: 0, bytes: 0 } };
  readonly #small = { files: 0, bytes: 0 };
  /** Each directory that has been found, by its number. They are listed in that order. */
  readonly #queue = new SpillMap<RelativePath>();
  #queuedCount = 0;

  constructor(request: SurveyRequest, selection: Selection) {
    this.#request = request;
    this.#selection = selection;
    this.#access = new FileAccess(request.settings, selection.source);
    this.#names = nameRulesFor(request.hasDestination ? request.settings.destination : undefined);
  }

  async run(): Promise<Omit<Survey, 'warnings'>> {
    const { source } = this.#selection;
    const { settings } = this.#request;
    const surveyedAt = new Date().toISOString();
    this.#enqueue(ROOT);
    let listedCount = 0;
    while (listedCount < this.#queuedCount) {
      const length = Math.min(DIRECTORIES_PER_BATCH, this.#queuedCount - listedCount);
      const batch = Array.from({ length }, (_, index) => this.#queue.get(String(listedCount + index)) as RelativePath);
      await source.prefetch?.(batch, NEVER_ABORTED);
      await forEachConcurrently(batch, settings.scanThreadCount ?? source.capabilities.concurrency, (path) =>
        this.#visit(path),
      );
      listedCount += length;
    }
    // Under a lost mount, the totals would be those of what lies beneath it.
    await source.check(NEVER_ABORTED);
    const packs = this.#packAdvice();
    return {
      source: formatLocation(settings.source),
      surveyedAt,
      ...this.#totals,
      ...this.#breakdowns.result(settings.source.type === 'local'),
      decisions: [...this.#decisions.all, ...(packs && settings.pack !== 'tar' ? [packs] : [])],
      packs: { smallFiles: this.#small.files, wouldHelp: packs !== undefined },
    };
  }

  #enqueue(directory: RelativePath): void {
    this.#queue.set(String(this.#queuedCount++), directory);
  }

  async #visit(directory: RelativePath): Promise<void> {
    const marked = markedFolderOf(directory, this.#request.settings.source.prefix);
    if (marked?.path === directory) this.#decisions.addExample(marked.topic, `${directory}/`);
    const foldedNames = new SpillMap<true>();
    try {
      requireWalkableDepth(directory);
      for await (const { entries } of this.#selection.source.list(directory, undefined, NEVER_ABORTED)) {
        for (const entry of entries) {
          if (!this.#isSelected(entry)) continue;
          this.#checkName(entry, foldedNames);
          if (entry.kind !== 'directory') await this.#addFile(entry, marked?.topic);
        }
      }
    } catch (error) {
      if (!(error instanceof FerryError) || isStoreWide(error) || directory === ROOT) throw error;
      this.#decisions.add(TOPICS.unlisted, { path: `${directory}/`, sizeBytes: 0 }, error.detail);
    } finally {
      foldedNames.close();
    }
  }

  /** It also queues a directory, and counts a file that is left out. */
  #isSelected(entry: Entry): boolean {
    const { selector } = this.#selection;
    if (entry.kind === 'directory') {
      if (!selector.shouldList(entry)) return false;
      this.#totals.directories += 1;
      this.#enqueue(entry.path);
      return true;
    }
    const isSkippedLink = entry.kind === 'symlink' && this.#request.settings.symlinks !== 'preserve';
    const isSelected = !isSkippedLink && selector.excludingRule(entry) === undefined;
    if (!isSelected) addTo(this.#totals.filtered, entry.sizeBytes);
    return isSelected;
  }

  /** A file answers for the names of the directories above it. */
  #checkName(entry: Entry, foldedNames: SpillMap<true>): void {
    const { rules, prefixBytes } = this.#names;
    for (const rule of rules) {
      if (entry.kind !== 'directory' && rule.isBroken?.(entry.path, prefixBytes))
        this.#decisions.add(nameTopicOf(rule), entry);
    }
    if (!rules.includes(TWINS)) return;
    const folded = foldedName(entry.path);
    if (foldedNames.has(folded)) this.#decisions.add(nameTopicOf(TWINS), entry);
    else foldedNames.set(folded, true);
  }

  async #addFile(entry: Entry, folderTopic: Topic | undefined): Promise<void> {
    const decisions = this.#decisions;
    const { kind, sizeBytes } = entry;
    if (entry.isRequired) return decisions.add(TOPICS.absent, entry);
    if (kind === 'special') return decisions.add(TOPICS.special, entry);
    addTo(this.#totals, sizeBytes);
    this.#breakdowns.add(entry);
    if (kind === 'symlink') this.#totals.links += 1;
    else if (sizeBytes < this.#packBelow) addTo(this.#small, sizeBytes);
    if (folderTopic !== undefined) decisions.count(folderTopic, sizeBytes);
    if (entry.isArchived) decisions.add(TOPICS.archived, entry);
    if (this.#access.isOpen(entry)) decisions.add(TOPICS.open, entry);
    else if (await this.#access.isUnreadable(entry)) decisions.add(TOPICS.unreadable, entry);
  }

  get #packBelow(): number {
    return this.#request.settings.packBelow ?? DEFAULT_PACK_BELOW_BYTES;
  }

  #packAdvice(): SurveyDecision | undefined {
    if (this.#small.files < Math.max(MIN_FILES_FOR_PACKS, this.#totals.files / 2)) return undefined;
    const advice =
      'Packs would help if the destination is a network mount or a bucket, and would not on a local disk. Other programs ' +
      'then see tar files in place of these files. To use packs, set pack=tar';
    return {
      kind: 'packs',
      title: `Files under ${formatBytes(this.#packBelow)}`,
      advice,
      ...this.#small,
      examples: [],
    };
  }
}
