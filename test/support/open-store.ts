// Opens and uses a store as a run does, for tests that need no console.

import { onTestFinished } from 'vitest';
import { openDestination, openSource } from '../../src/stores/open.ts';
import { sharedAbortController } from '../../src/util/concurrency.ts';
import { settingsOf } from './settings.ts';
import { destinationKeys, sourceKeys } from './test-stores.ts';

export const { signal } = sharedAbortController();
export const errorKindOf = (work) =>
  work.then(
    () => 'no error',
    (error) => error.kind ?? error,
  );

function closeAfterTest(store) {
  onTestFinished(() => store.close());
  return store;
}

export const openAsSource = async (store) =>
  closeAfterTest(await openSource(settingsOf({ ...sourceKeys(store), ...store.jobKeys }), {}));
export const openAsDestination = async (store, profile = {}) =>
  closeAfterTest(
    await openDestination({ settings: settingsOf(destinationKeys(store)), profiles: { destinations: [profile] } }),
  );

export async function entriesOf(source, directory = '') {
  const entries = [];
  for await (const page of source.list(directory, undefined, signal)) entries.push(...page.entries);
  return entries;
}

export async function contentOf(source, entry) {
  const file = await source.open(entry, signal);
  const [content, reader] = [Buffer.alloc(file.sizeBytes), file.range(0, file.sizeBytes, signal)];
  try {
    await reader.read(content).finally(() => reader.close());
    await file.requireUnchanged(signal);
    return content.toString();
  } finally {
    await file.close();
  }
}

/** Writes and finishes a temporary without publishing it, and resolves with its name. */
export async function writeTemporary(destination, path, content) {
  const name = { path, tag: 'tag' };
  const temporary = await destination.create(name, content.length, signal);
  try {
    await temporary.write(Buffer.from(content), 0);
    await temporary.finish(1e15);
    return name;
  } finally {
    await temporary.close();
  }
}
