// How the checkers see a store. Paths are Latin-1 strings, with one character for each byte.

import { createHash } from 'node:crypto';

/** The source and the destination of a trial are each a folder of this name. */
export const DATA_FOLDER = 'data/';
const OWN_FOLDER = '.ferry/';

/** The size and hash of the content that a file had at one time. */
export interface Version {
  readonly size: number;
  readonly hash: string;
}

export interface FileTree {
  readonly files: Map<string, Version>;
  /** Each path ends with `/`. A directory that only shows in the paths below it is among them. */
  readonly directories: Set<string>;
  /** The files in ferry's trash, which are not among `files`. */
  readonly trash: Map<string, Version>;
}

export function versionOf(content: Uint8Array): Version {
  return { size: content.length, hash: createHash('sha256').update(content).digest('hex') };
}

/** `contents` has each entry of a store by its path. A directory's path ends with `/`. */
export function fileTreeOf(contents: ReadonlyMap<string, Buffer>): FileTree {
  const tree: FileTree = { files: new Map(), directories: new Set(), trash: new Map() };
  for (const [path, content] of contents) {
    const isOwn = path.startsWith(OWN_FOLDER);
    if (!isOwn) for (const directory of directoriesAbove(path)) tree.directories.add(directory);
    if (path.endsWith('/') || (isOwn && !path.startsWith(`${OWN_FOLDER}trash/`))) continue;
    (isOwn ? tree.trash : tree.files).set(path, versionOf(content));
  }
  return tree;
}

/** A directory's own path is among them. */
export function directoriesAbove(path: string): string[] {
  return Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index + 1));
}

/** Turns a name in a log or a report into a path below `DATA_FOLDER`. */
export function decodePath(encoded = ''): string {
  const fullPath = encoded.replace(/%([\dA-F]{2})/g, (_, hex: string) => String.fromCharCode(parseInt(hex, 16)));
  return fullPath.slice(fullPath.indexOf(DATA_FOLDER) + DATA_FOLDER.length);
}

export function quote(path: string): string {
  return JSON.stringify(path);
}
