import { isUtf8 } from 'node:buffer';
import { createHash } from 'node:crypto';
import { textOf, type RelativePath } from '../../model/relative-path.ts';
import { storeError, type Operation } from './errors.ts';

export function isText(bytes: string): boolean {
  return isUtf8(Buffer.from(bytes, 'latin1'));
}

/** A path as text, for a store whose names are that. */
export function textPathOf(operation: Operation): string {
  const text = textOf(operation.path as RelativePath);
  if (text === operation.path || isText(operation.path)) return text;
  throw storeError('invalid-name', 'the name is not UTF-8, and this store takes no other', operation);
}

/** An entry's `version`, from whatever a server gives for one. */
export function versionOf(token: string): number {
  return createHash('md5').update(token).digest().readUIntBE(0, 6);
}
