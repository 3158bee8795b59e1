// The packed files of a destination, as the manifests in its top folders list them. An audit job compares these too.

import type { Entry } from '../../model/entry.ts';
import { parseLine } from '../../model/manifest.ts';
import { parentOf, ROOT, type RelativePath } from '../../model/relative-path.ts';
import {
  findManifests,
  nameIn,
  readPart,
  withManifestErrors,
  type FoundManifest,
  type ManifestHolder,
} from './files.ts';
import { LineIndex } from './line-index.ts';

export class PackedFiles {
  readonly #index = new LineIndex('');
  readonly #folders = new Set<string>();

  /** Returns undefined if no job has written packs there. `onIgnored` hears of the manifests that do not count. */
  static async load(
    holders: readonly ManifestHolder[],
    onIgnored: (warnings: readonly string[]) => Promise<void>,
    signal: AbortSignal,
  ): Promise<PackedFiles | undefined> {
    const withPacks: FoundManifest[] = [];
    for (const holder of holders) {
      const { manifests, warnings } = await findManifests(holder, ROOT, signal);
      if (warnings.length > 0) await onIgnored(warnings);
      withPacks.push(...manifests.filter(({ header }) => header.packs !== undefined));
    }
    if (withPacks.length === 0) return undefined;
    const files = new PackedFiles();
    for (const manifest of withPacks) await withManifestErrors(manifest, () => files.#add(manifest, signal));
    return files;
  }

  isPackFolder(path: RelativePath): boolean {
    return this.#folders.has(path);
  }

  /** Gives each entry that has a packed copy the place of that. */
  withMembers(entries: readonly Entry[]): Entry[] {
    return entries.map((entry) => {
      const { member, sizeBytes = 0 } = this.#index.linesOf(parentOf(entry.path), [entry])[0]?.line ?? {};
      return member === undefined ? entry : { ...entry, details: { recordedCopy: { sizeBytes, member } } };
    });
  }

  *pagesOf(directory: RelativePath): Generator<{ entries: Entry[] }> {
    for (const names of this.#index.entriesIn(directory)) {
      const entries = this.withMembers(names.map((name) => ({ ...name, sizeBytes: 0, mtimeUs: 0 })));
      yield { entries: entries.filter(({ details }) => details !== undefined) };
    }
  }

  close(): void {
    this.#index.close();
  }

  async #add(manifest: FoundManifest, signal: AbortSignal): Promise<void> {
    const { holder, path, header } = manifest;
    const id = this.#index.addManifest(ROOT, nameIn(holder, path), header.source);
    this.#folders.add(header.packs as string);
    for (const part of header.parts) {
      const texts = await readPart(manifest, part, signal);
      this.#index.addLines(
        id,
        ROOT,
        texts.map((text) => [text, parseLine(text)]),
      );
    }
  }
}
