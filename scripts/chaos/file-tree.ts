// How the checkers see a store. Paths are Latin-1 strings, with one character for each byte.

import { createHash } from 'node:crypto';
import { unpack } from './unpack.ts';

/** The source and the destination of a trial are each a folder of this name. */
export const DATA_FOLDER = 'data/';
const OWN_FOLDER = '.ferry/';
const TRASH = `${OWN_FOLDER}trash/`;
const PACK_FOLDER = /^ferry-packs-[\da-f]{12}\/$/;
const PACK = /(^|\/)ferry-packs-[\da-f]{12}\/\d+-[\da-f]+-\d+\.tar$/;

/** The size and hash of the content that a file had at one time. */
export interface Version {
  readonly size: number;
  readonly hash: string;
}

export interface Pack {
  readonly members: Map<string, Version>;
  readonly directories: string[];
  /** What tar has complained of. */
  errors: string;
}

export interface FileTree {
  /** The files that are not in a pack. The packs themselves are not among them. */
  readonly looseFiles: Map<string, Version>;
  /** The packs by their paths, oldest first. */
  readonly packs: Map<string, Pack>;
  /** Each path ends with `/`. A directory that only shows in the paths of loose files is among them. */
  readonly directories: Set<string>;
  /** The files in ferry's trash, and the members of the packs there. */
  readonly trash: Map<string, Version>;
}

export function versionOf(content: Uint8Array): Version {
  return { size: content.length, hash: createHash('sha256').update(content).digest('hex') };
}

/** `contents` has each entry of a store by its path. A directory's path ends with `/`. */
export function fileTreeOf(contents: ReadonlyMap<string, Buffer>): FileTree {
  const tree: FileTree = { looseFiles: new Map(), packs: new Map(), directories: new Set(), trash: new Map() };
  for (const path of [...contents.keys()].sort()) {
    const content = contents.get(path)!;
    const isFile = !path.endsWith('/');
    if (path.startsWith(TRASH) && isFile) {
      tree.trash.set(path, versionOf(content));
      if (PACK.test(path))
        for (const [name, version] of packOf(content).members) tree.trash.set(`${path}/${name}`, version);
    } else if (isPack(path)) {
      tree.packs.set(path, packOf(content));
    } else if (!path.startsWith(OWN_FOLDER) && !PACK_FOLDER.test(path)) {
      for (const directory of directoriesAbove(path)) tree.directories.add(directory);
      if (isFile) tree.looseFiles.set(path, versionOf(content));
    }
  }
  return tree;
}

/** Returns the files that a tree stands for. A loose file goes before a member, and a newer pack before an older one. */
export function filesOf({ packs, looseFiles }: FileTree): Map<string, Version> {
  return new Map([...[...packs.values()].flatMap(({ members }) => [...members]), ...looseFiles]);
}

/** Returns the loose files and all members, of which several may have one path. */
export function copiesIn({ packs, looseFiles }: FileTree): [path: string, Version][] {
  return [...looseFiles, ...[...packs.values()].flatMap(({ members }) => [...members])];
}

export function packOf(content: Buffer): Pack {
  const { contents, errors } = unpack(content);
  const files = [...contents].filter(([path]) => !path.endsWith('/'));
  return {
    members: new Map(files.map(([path, member]) => [path, versionOf(member)])),
    directories: [...contents.keys()].filter((path) => path.endsWith('/')),
    errors,
  };
}

/** A pack in the trash does not count. */
export function isPack(path: string): boolean {
  return PACK.test(path) && !path.startsWith(OWN_FOLDER);
}

/** A staging directory is a temporary, and so is each file in it. */
export function isTemporary(path: string): boolean {
  return /(^|\/)\.ferry-[^/]*\.tmp(\/|$)/.test(path);
}

export function isLooseCopy(path: string): boolean {
  return !path.endsWith('/') && !path.startsWith(OWN_FOLDER) && !isTemporary(path) && !isPack(path);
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
