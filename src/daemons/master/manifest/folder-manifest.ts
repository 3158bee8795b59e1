// The manifest of one job in one destination folder. Its last part is written again at each update, with all that has
// changed since the parts before it, until it is long enough to be sealed. So an update costs no more than its changes.

import { createHash } from 'node:crypto';
import { hasKind } from '../../../model/ferry-error.ts';
import { HEADER_FILE, type ManifestHeader, type ManifestPart } from '../../../model/manifest.ts';
import { childOf, nameOf, parentOf, type RelativePath } from '../../../model/relative-path.ts';
import { OWN_FOLDER } from '../../../model/reserved-names.ts';
import { MIB } from '../../../model/units.ts';
import type { ManifestRows } from '../../../scan/manifest-rows.ts';
import type { Source } from '../../../stores/contract/source.ts';
import { listIfThere, readOwnFile } from '../../../stores/manifest/files.ts';
import type { OwnFolderHolder } from '../../../stores/trash.ts';
import { NEVER_ABORTED } from '../../../util/concurrency.ts';

const SEAL_FROM_LINES = 10_000;
const MAX_PART_CHARACTERS = 4 * MIB;

/** What the catalogue keeps of the last update, as JSON with these names. */
export interface ManifestState {
  /** The text of the header. If the folder has another, the manifest is written afresh. */
  readonly header: string;
  readonly revision: number;
  readonly isWhole: boolean;
  /** The parts that stay as they are. They hold the events up to `sealedUntil`. */
  readonly sealed: readonly ManifestPart[];
  readonly sealedUntil: number;
  /** How many lines the manifest needed when they were last counted. */
  readonly entryCount: number;
}

export interface Folder {
  readonly holder: OwnFolderHolder;
  readonly reader: Source;
  /** The manifest's directory. */
  readonly path: RelativePath;
}

export class FolderManifest {
  readonly #folder: Folder;
  readonly #rows: ManifestRows;
  readonly #header: Omit<ManifestHeader, 'parts'>;

  constructor(folder: Folder, rows: ManifestRows, header: Omit<ManifestHeader, 'parts'>) {
    this.#folder = folder;
    this.#rows = rows;
    this.#header = header;
  }

  /** Returns the sequence number up to which this manifest needs no removal any longer. */
  async update(saved: ManifestState | undefined): Promise<number> {
    const { holder, reader, path } = this.#folder;
    const { folder: place, revision, isWhole } = this.#header;
    await holder.prepareOwnFolder(OWN_FOLDER, NEVER_ABORTED);
    const sizes = new Map(
      (await listIfThere(reader, path, NEVER_ABORTED)).map((file) => [nameOf(file.path) as string, file.sizeBytes]),
    );
    // Another job's manifest may list a file that this job has removed.
    const hasNeighbours = (await listIfThere(reader, parentOf(path), NEVER_ABORTED)).some(
      (other) => other.path !== path,
    );
    const intact = saved !== undefined && (await this.#isIntact(saved, sizes)) ? saved : undefined;
    const { sealed, sealedUntil, entryCount } = this.#worthKeeping(intact);

    const lines = this.#linesAfter(sealedUntil, sealed.length > 0 || hasNeighbours);
    const added = await this.#writeParts(lines, intact === undefined ? new Map() : sizes);
    const parts = [...sealed, ...added];
    const header = `${JSON.stringify({ ...this.#header, parts }, undefined, 2)}\n`;
    if (header !== intact?.header)
      await holder.putOwnFile(childOf(path, HEADER_FILE), Buffer.from(header), NEVER_ABORTED);
    const isSealed = lineCountOf(added) >= SEAL_FROM_LINES;
    const state: ManifestState = {
      header,
      revision,
      isWhole,
      entryCount,
      sealed: isSealed ? parts : sealed,
      sealedUntil: isSealed ? revision : sealedUntil,
    };
    this.#rows.saveState(place, JSON.stringify(state));

    const wanted = new Set([HEADER_FILE, ...parts.map(({ file }) => file)]);
    for (const name of sizes.keys())
      if (!wanted.has(name)) await holder.remove(childOf(path, name as RelativePath), NEVER_ABORTED);
    if (hasNeighbours) return 0;
    return state.sealed.length === 0 ? revision : state.sealedUntil;
  }

  async #isIntact({ header, sealed }: ManifestState, sizes: ReadonlyMap<string, number>): Promise<boolean> {
    const { reader, path } = this.#folder;
    if (!sizes.has(HEADER_FILE) || sealed.some(({ file, bytes }) => sizes.get(file) !== bytes)) return false;
    try {
      return (await readOwnFile(reader, childOf(path, HEADER_FILE), NEVER_ABORTED)).toString() === header;
    } catch (error) {
      if (!hasKind(error, 'not-found', 'manifest')) throw error;
      return false;
    }
  }

  /** The sealed parts are dropped once more than half of their lines have been outdated by later ones. */
  #worthKeeping(state: ManifestState | undefined): Pick<ManifestState, 'sealed' | 'sealedUntil' | 'entryCount'> {
    if (state === undefined) return { sealed: [], sealedUntil: 0, entryCount: 0 };
    const lineCount = lineCountOf(state.sealed);
    if (lineCount <= 2 * state.entryCount) return state;
    const entryCount = this.#rows.countLines(this.#header.folder);
    return lineCount <= 2 * entryCount ? { ...state, entryCount } : { sealed: [], sealedUntil: 0, entryCount };
  }

  *#linesAfter(sequence: number, hasRemovals: boolean): Generator<string> {
    if (hasRemovals) yield* this.#rows.removalLines(this.#header.folder, sequence);
    yield* this.#rows.lines(this.#header.folder, sequence);
  }

  /** A part is named after its content, so one that `present` has with the same size is not written again. */
  async #writeParts(lines: Iterable<string>, present: ReadonlyMap<string, number>): Promise<ManifestPart[]> {
    const parts: ManifestPart[] = [];
    for (const batch of inBatches(lines)) {
      const content = Buffer.from(`${batch.join('\n')}\n`);
      const sha256 = createHash('sha256').update(content).digest('hex');
      const file = `${sha256.slice(0, 24)}.jsonl`;
      if (present.get(file) !== content.length)
        await this.#folder.holder.putOwnFile(childOf(this.#folder.path, file as RelativePath), content, NEVER_ABORTED);
      parts.push({ file, lines: batch.length, bytes: content.length, sha256 });
    }
    return parts;
  }
}

function* inBatches(lines: Iterable<string>): Generator<string[]> {
  let batch: string[] = [];
  let characters = 0;
  for (const line of lines) {
    batch.push(line);
    characters += line.length;
    if (characters < MAX_PART_CHARACTERS) continue;
    yield batch;
    batch = [];
    characters = 0;
  }
  if (batch.length > 0) yield batch;
}

function lineCountOf(parts: readonly ManifestPart[]): number {
  return parts.reduce((sum, { lines }) => sum + lines, 0);
}
