/**
 * A path below a job's prefix. It has no leading or final `/`, unless a bucket's key has one. The prefix itself is the
 * empty path.
 *
 * File names are bytes, in any encoding. Each character of this string stands for one byte (Latin-1), so every name is
 * kept exactly, and paths can still be compared, sliced, used as map keys and stored as JSON as fast as any string.
 * The brand stops decoded text from being used as a path by mistake.
 */
export type RelativePath = string & { readonly brand: 'one character a byte' };

const NOT_ASCII = /[\u0080-\u00ff]/;

export const ROOT = '' as RelativePath;

export function pathFrom(name: Buffer | string): RelativePath {
  return (typeof name === 'string' ? Buffer.from(name) : name).toString('latin1') as RelativePath;
}

export function bytesOf(path: RelativePath): Buffer {
  return Buffer.from(path, 'latin1');
}

/** Decodes a path for matching and for display. Bytes that are not UTF-8 become U+FFFD. */
export function textOf(path: RelativePath): string {
  return NOT_ASCII.test(path) ? bytesOf(path).toString() : path;
}

export function childOf(directory: RelativePath, name: RelativePath): RelativePath {
  return (directory === ROOT ? name : `${directory}/${name}`) as RelativePath;
}

export function parentOf(path: RelativePath): RelativePath {
  return path.slice(0, Math.max(0, path.lastIndexOf('/'))) as RelativePath;
}

/** Returns the directories and all directories above them, including the root, each once. */
export function withAncestors(directories: Iterable<RelativePath>): RelativePath[] {
  const all = new Set<RelativePath>();
  for (const directory of directories) {
    let path = directory;
    while (!all.has(path)) {
      all.add(path);
      path = parentOf(path);
    }
  }
  return [...all];
}

/**
 * Returns the last name of a path. The bucket key `/a` keeps its slash, so that it stays different from the key `a`.
 */
export function nameOf(path: RelativePath): RelativePath {
  const slash = path.lastIndexOf('/');
  return slash > 0 ? (path.slice(slash + 1) as RelativePath) : path;
}

/**
 * Whether a file system can hold the path as it is. A bucket's key may contain a NUL, or a name that is empty, `.` or
 * `..`. A file system would merge such a key with another, or follow it out of the prefix.
 */
export function isSafePath(path: RelativePath): boolean {
  return !/(?:^|\/)\.{0,2}(?:\/|$)/.test(path) && !path.includes('\0');
}

/** The folder that a job reads or writes. It turns relative paths into full paths. */
export class Prefix {
  readonly #bytes: string;

  constructor(text: string) {
    this.#bytes = pathFrom(text);
  }

  resolve(path: RelativePath): Buffer {
    return Buffer.from(this.#bytes + path, 'latin1');
  }

  /**
   * Like `resolve`, but returns a string if the path is ASCII. Node's file calls and the logs handle strings faster.
   */
  resolveFast(path: RelativePath): Buffer | string {
    const fullPath = this.#bytes + path;
    return NOT_ASCII.test(fullPath) ? Buffer.from(fullPath, 'latin1') : fullPath;
  }
}
