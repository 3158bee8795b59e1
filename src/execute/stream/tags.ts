import { hasKind } from '../../model/ferry-error.ts';
import { preserves, type Loss } from '../../model/metadata.ts';
import type { WriteResult } from '../../stores/contract/destination.ts';
import type { SourceFile } from '../../stores/contract/source.ts';
import type { ShardContext, WorkItem } from '../context.ts';
import { notPreservedError } from '../not-preserved.ts';
import type { WriteTarget } from './write-target.ts';

/** Gives a finished copy the tags of its source, and returns `tags` as a loss if that fails. It throws if `preserve` names them. */
export async function copyTags(
  { settings, signal }: ShardContext,
  item: WorkItem,
  {
    file,
    target,
    written,
  }: { file: SourceFile; target: Pick<WriteTarget, 'setTags'>; written: Pick<WriteResult, 'versionId'> },
): Promise<Loss[]> {
  const { preserve } = settings;
  if (file.readTags === undefined || !preserves(preserve, 'tags')) return [];
  if (target.setTags === undefined) return file.hasTags ? ['tags'] : [];
  const isNamed = preserve.includes('tags');
  const tags = await file.readTags(isNamed, signal).catch((error: unknown) => {
    if (isNamed || !hasKind(error, 'denied', 'unsupported')) throw error;
  });
  if (tags !== undefined && (Object.keys(tags).length === 0 || (await target.setTags(item, written, tags)))) return [];
  if (!isNamed) return ['tags'];
  throw notPreservedError(settings, 'tags');
}
