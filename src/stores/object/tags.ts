// Reads and sets the tags of an object.

import { isDeepStrictEqual } from 'node:util';
import { escapeUTF8 } from 'entities/escape';
import { decodeXML } from 'entities/decode';
import { hasKind } from '../../model/ferry-error.ts';
import type { Tags } from '../../model/headers.ts';
import { KIB } from '../../model/units.ts';
import { storeError, type Operation } from '../net/errors.ts';
import { textPathOf } from '../net/names.ts';
import type { Bucket } from './bucket.ts';
import { xmlBody } from './s3-protocol.ts';

const MAX_TAGS_BYTES = 256 * KIB;

export interface TaggedObject {
  readonly bucket: Bucket;
  readonly operation: Operation;
  readonly versionId?: string;
}

/** It throws `denied` or `unsupported` if the store will not say. */
export async function readTags({ bucket, operation, versionId }: TaggedObject, signal: AbortSignal): Promise<Tags> {
  const { tagging } = bucket.dialect;
  if (tagging === undefined) return {};
  const query = { ...tagging.query, ...(versionId && { versionId }) };
  const reading = { ...operation, verb: 'read the tags of' };
  const reply = await bucket.send({ method: 'GET', key: textPathOf(operation), query }, reading, signal);
  // A store that knows no tags may ignore the query, and send the object.
  const isObject =
    (reply.lengthBytes ?? 0) > MAX_TAGS_BYTES || ('etag' in reply.headers && bucket.location.type !== 'azure');
  if (isObject) reply.close();
  const text = isObject ? '' : await reply.text();
  if (!text.includes(`<${tagging.root}`)) throw storeError('unsupported', 'the store knows no tags', reading);
  const fieldIn = (tag: string, pattern: RegExp): string => decodeXML(pattern.exec(tag)?.[1] ?? '');
  const tags = Array.from(text.matchAll(/<Tag>.*?<\/Tag>/gs), ([tag]) => tag);
  return Object.fromEntries(tags.map((tag) => [fieldIn(tag, /<Key>([^<]*)/), fieldIn(tag, /<Value>([^<]*)/)]));
}

/** Returns false if the store refuses the tags, or reads back others. */
export async function setTags(object: TaggedObject, tags: Tags, signal: AbortSignal): Promise<boolean> {
  const { bucket, operation, versionId } = object;
  const { tagging } = bucket.dialect;
  if (tagging === undefined) return false;
  const elements = Object.entries(tags).map(
    ([name, value]) => `<Tag><Key>${escapeUTF8(name)}</Key><Value>${escapeUTF8(value)}</Value></Tag>`,
  );
  const body = xmlBody(`<${tagging.root}><TagSet>${elements.join('')}</TagSet></${tagging.root}>`);
  const query = { ...tagging.query, ...(versionId && { versionId }) };
  try {
    // A store that ignores the query would take the tags for the object's new content.
    await readTags(object, signal);
    await bucket.relay(operation, signal)({ method: 'PUT', key: textPathOf(operation), query, ...body });
    return isDeepStrictEqual(await readTags(object, signal), tags);
  } catch (error) {
    if (hasKind(error, 'denied', 'unsupported')) return false;
    throw error;
  }
}
