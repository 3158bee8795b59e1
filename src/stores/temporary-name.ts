import { childOf, parentOf, type RelativePath } from '../model/relative-path.ts';
import type { TemporaryName } from './store.ts';

export const NOT_PLAIN = 'a folder cannot hold a name that is empty, . or .. (does srcPrefix end with /?)';

/** Short whatever the target's name, which may already be as long as the file system allows. */
export function temporaryFileName(tag: string): RelativePath {
  return `.ferry-${tag}.tmp` as RelativePath;
}

export function temporaryPath({ path, tag }: TemporaryName): RelativePath {
  return childOf(parentOf(path), temporaryFileName(tag));
}
