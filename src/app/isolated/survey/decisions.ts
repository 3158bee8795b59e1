// Collects what a survey has found that the operator must decide about, each with the advice for it.

import { escapeBytes } from '../../../model/escape.ts';
import { addTo, type DecisionKind, type SurveyDecision } from '../../../model/survey.ts';
import type { NameRule } from './name-rules.ts';

const MAX_EXAMPLES = 5;

export type Topic = Pick<SurveyDecision, 'kind' | 'title' | 'advice'>;

interface FolderKind extends Pick<Topic, 'kind' | 'title'> {
  readonly reason: string;
  /** A pattern that both JavaScript and `excludeRegex` take. */
  readonly names: string;
  readonly pattern: RegExp;
}

function folderKind(kind: DecisionKind, title: string, reason: string, names: string): FolderKind {
  return { kind, title, reason, names, pattern: new RegExp(`(?:^|/)(?:${names})(?=/|$)`) };
}

const FOLDER_KINDS = [
  folderKind(
    'snapshots',
    'Snapshot folders',
    'A job would copy each snapshot in full.',
    String.raw`\.snapshots?|[~#]snapshot|\.zfs|@Recently-Snapshot`,
  ),
  folderKind(
    'trash',
    'Trash folders',
    'They hold files that someone has deleted, or that a file system check has found.',
    String.raw`\.Trash(es|-\d+)?|\$RECYCLE\.BIN|[#.]recycle|@Recycle|lost\+found`,
  ),
  folderKind(
    'staging',
    'Staging folders',
    'They hold the output of programs that are still running, or that have failed.',
    String.raw`_temporary|\.staging|\.sparkStaging|\.(hive|spark)-staging[^/]*|_tmp\.[^/]*`,
  ),
];

export const TOPICS = {
  open: {
    kind: 'open',
    title: 'Files that are open for writing',
    advice: 'Such a file may fail, or be copied as it was at one moment. Stop its writer before the last run.',
  },
  archived: {
    kind: 'archived',
    title: 'Archived objects',
    advice:
      'They fail unless they are restored, which takes hours and is charged for. To have ferry do that, set restoreArchived=true',
  },
  unreadable: {
    kind: 'unreadable',
    title: 'Files that cannot be read',
    advice: "They would fail. Give the job's user the right to read them, or leave them out with excludeRegex.",
  },
  unlisted: {
    kind: 'unlisted',
    title: 'Folders that cannot be listed',
    advice:
      "They would fail, and what they hold is in no total here. Give the job's user access, or leave them out with excludeRegex.",
  },
  absent: {
    kind: 'absent',
    title: 'Named paths that do not exist',
    advice: 'They would fail. Correct the list that filesFrom names.',
  },
  special: {
    kind: 'special',
    title: 'Devices, pipes and sockets',
    advice: 'No job copies them, so a verdict would count them as left out. They are in no total here.',
  },
} as const satisfies Record<string, Topic>;

/** Returns the outermost snapshot, trash or staging folder that the directory is, or lies in. */
export function markedFolderOf(directory: string, prefix: string): { topic: Topic; path: string } | undefined {
  const matches = FOLDER_KINDS.flatMap(({ kind, title, reason, names, pattern }) => {
    const match = pattern.exec(directory);
    if (match === null) return [];
    // `excludeRegex` sees the whole path, and the source itself may be a snapshot.
    const start = pattern.test(prefix) ? `^${prefix.replace(/[\\^$.*+?(){}[\]|]/g, '\\$&')}(.*/)?` : '(^|/)';
    const advice = `${reason} To leave them out, set excludeRegex=${start}(${names})/`;
    return { topic: { kind, title, advice }, path: directory.slice(0, match.index + match[0].length) };
  });
  return matches.sort((a, b) => a.path.length - b.path.length)[0];
}

export function nameTopicOf({ title, refusers }: NameRule): Topic {
  return {
    kind: 'names',
    title,
    advice: `${refusers} cannot hold them, so they would fail there. Rename them, or leave them out.`,
  };
}

export class Decisions {
  readonly #byTitle = new Map<string, SurveyDecision>();

  get all(): SurveyDecision[] {
    return [...this.#byTitle.values()];
  }

  addExample(topic: Topic, path: string, note?: string): void {
    const { examples } = this.#decisionOf(topic);
    if (examples.length < MAX_EXAMPLES) examples.push(escapeBytes(path) + (note === undefined ? '' : ` (${note})`));
  }

  count(topic: Topic, sizeBytes: number): void {
    addTo(this.#decisionOf(topic), sizeBytes);
  }

  add(topic: Topic, { path, sizeBytes }: { path: string; sizeBytes: number }, note?: string): void {
    this.count(topic, sizeBytes);
    this.addExample(topic, path, note);
  }

  #decisionOf({ kind, title, advice }: Topic): SurveyDecision {
    const decision = this.#byTitle.get(title) ?? { kind, title, advice, files: 0, bytes: 0, examples: [] };
    this.#byTitle.set(title, decision);
    return decision;
  }
}
