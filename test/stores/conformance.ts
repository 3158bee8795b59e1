// What every store must do. Each store's own test file calls these with a way to make one.

import { describe, expect, onTestFinished, test } from 'vitest';
import { sharedAbortController } from '../../src/runtime/concurrency.ts';
import { CRC32C } from '../../src/checksums/crc.ts';
import { KIB, MIB, noise } from '../support/trees.ts';

const { signal } = sharedAbortController();
const TIME_US = 1_713_037_251_360_123;

async function listed(source, directory, cursor) {
  const pages = [];
  for await (const page of source.list(directory, cursor, signal)) pages.push(page);
  return pages;
}

const pathsOf = (pages) => pages.flatMap((page) => page.entries.map((entry) => entry.path)).sort();
const entryFor = (path, sizeBytes = 0) => ({ path, kind: 'file', sizeBytes, mtimeUs: 0 });

async function opened(source, path) {
  const file = await source.open(entryFor(path, (await source.stat(path, signal)).sizeBytes), signal);
  onTestFinished(() => file.close());
  return file;
}

/** Reads in pieces whose edges meet no chunk's or block's. */
async function read(file, offsetBytes = 0, lengthBytes = file.sizeBytes) {
  const reader = file.range(offsetBytes, lengthBytes, signal);
  const content = Buffer.alloc(lengthBytes);
  try {
    for (let at = 0; at < lengthBytes; at += 100_003) {
      const piece = content.subarray(at, at + 100_003);
      const crc32c = await reader.read(piece);
      if (crc32c !== undefined) expect(crc32c).toBe(CRC32C.of(piece));
    }
  } finally {
    reader.close();
  }
  return content;
}

/**
 * `make(files)` resolves with a `source` that holds the files, a way to `reopen` it as another process would, and a
 * way to `overwrite` a file. `names` are those that the store can hold, and `pagedCount` files need several pages.
 */
export function sourceConformance(title, { make, names, pagedCount }) {
  describe(`${title} as a source`, () => {
    test('lists one directory with kinds and sizes, as stat gives them', async () => {
      const { source } = await make({ file: 10, nothing: 0, 'full/inner': 3, 'empty/': '' });
      const entries = (await listed(source, '')).flatMap((page) => page.entries);
      expect(entries.map(({ path, kind, sizeBytes }) => `${path} ${kind} ${sizeBytes}`).sort()).toEqual([
        'empty directory 0',
        'file file 10',
        'full directory 0',
        'nothing file 0',
      ]);
      for (const { path, kind, sizeBytes, mtimeUs } of entries)
        expect(await source.stat(path, signal)).toMatchObject({ kind, sizeBytes, mtimeUs });
      expect(pathsOf(await listed(source, 'full'))).toEqual(['full/inner']);
      expect(pathsOf(await listed(source, 'empty'))).toEqual([]);
      await source.check(signal);
    });

    test('lists a long directory in pages, each name once, and a cursor gives exactly the rest', async () => {
      const paths = Array.from({ length: pagedCount }, (_, at) => `d/f${at}`).sort();
      const { source, reopen } = await make(Object.fromEntries(paths.map((path) => [path, 0])));
      const pages = await listed(source, 'd');
      expect(pages.length).toBeGreaterThan(2);
      expect(pathsOf(pages)).toEqual(paths);
      const { cursor } = pages[0];
      expect(pathsOf(await listed(await reopen(), 'd', cursor))).toEqual(cursor ? pathsOf(pages.slice(1)) : paths);
    });

    test('keeps names byte for byte, and apart', async () => {
      const { source } = await make(Object.fromEntries(names.map((name) => [name, Buffer.from(name, 'latin1')])));
      expect(pathsOf(await listed(source, ''))).toEqual(names.toSorted());
      for (const name of names) expect((await read(await opened(source, name))).toString('latin1')).toBe(name);
    });

    test('tells what is absent from what is empty, or of another kind', async () => {
      const { source } = await make({ file: 1, 'directory/': '' });
      expect(await source.stat('missing', signal)).toBeUndefined();
      expect(await source.stat('missing/deeper', signal)).toBeUndefined();
      await expect(listed(source, 'missing')).rejects.toMatchObject({ kind: 'not-found' });
      await expect(source.open(entryFor('missing'), signal)).rejects.toMatchObject({ kind: 'not-found' });
      await expect(listed(source, 'file')).rejects.toMatchObject({ kind: 'conflict' });
      await expect(source.open(entryFor('directory'), signal)).rejects.toMatchObject({ kind: 'conflict' });
    });

    test('reads any range, several at once, and a reader that is dropped spoils none', async () => {
      const content = noise(3 * MIB + 77);
      const { source } = await make({ large: content, nothing: 0 });
      const file = await opened(source, 'large');
      const dropped = file.range(0, content.length, signal);
      await dropped.read(Buffer.alloc(10));
      dropped.close();

      const starts = [0, 1, 511, 512, 64 * KIB - 1, MIB - 1, MIB, content.length - 1];
      const ranges = starts.flatMap((start) => [1, 513, MIB + 1, Infinity].map((length) => [start, start + length]));
      const check = async ([start, end]) => {
        const wanted = content.subarray(start, end);
        expect((await read(file, start, wanted.length)).equals(wanted), `from ${start} to ${end}`).toBe(true);
      };
      await Promise.all(ranges.map(check));
      await file.confirm(signal);
      expect(await read(await opened(source, 'nothing'))).toHaveLength(0);
    });

    test('notices new content of the same size, now and in another process', async () => {
      const { source, reopen, overwrite } = await make({ file: noise(2 * MIB, 'old') });
      const file = await opened(source, 'file');
      expect((await opened(await reopen(), 'file')).version).toBe(file.version);
      await overwrite('file', noise(2 * MIB, 'new'));
      await expect(file.confirm(signal)).rejects.toMatchObject({ kind: 'changed', retryable: true });
      const again = await opened(await reopen(), 'file');
      expect(again.version).not.toBe(file.version);
      expect((await read(again)).equals(noise(2 * MIB, 'new'))).toBe(true);
    });

    test('stops at its signal', async () => {
      const { source } = await make({ file: 10 });
      const stopped = AbortSignal.abort(new Error('stopped'));
      await expect(source.list('', undefined, stopped).next()).rejects.toThrow('stopped');
      await expect(source.open(entryFor('file'), stopped)).rejects.toThrow('stopped');
      const reader = (await opened(source, 'file')).range(0, 10, stopped);
      await expect(reader.read(Buffer.alloc(10))).rejects.toThrow('stopped');
      reader.close();
    });
  });
}

async function stage(destination, name, content, mtimeUs = TIME_US) {
  const temporary = await destination.create(name, content.length, signal);
  await temporary.write(Buffer.from(content), 0);
  const stored = await temporary.finish(mtimeUs);
  await temporary.close();
  await destination.syncContent([name], signal);
  return stored;
}

/** `make(files)` resolves with a `destination` that holds the files, and `held()`: each file's text, read past ferry. */
export function destinationConformance(title, { make, names }) {
  describe(`${title} as a destination`, () => {
    test('a file has its name only once it is published, and then replaces the old one', async () => {
      const { destination, held } = await make({ 'a/b/file': 'old' });
      const name = { path: 'a/b/file', tag: 'one' };
      const stored = await stage(destination, name, 'newer');
      expect(held()['a/b/file']).toBe('old');
      expect(await destination.identityOf(name.path, signal)).not.toBe(stored.identity);

      await destination.publish(name, signal);
      await destination.syncNames(['a/b'], signal);
      expect(held()).toEqual({ 'a/b/file': 'newer' });
      expect(await destination.identityOf(name.path, signal)).toBe(stored.identity);
      expect(await destination.identityOf('missing', signal)).toBeUndefined();
      await expect(destination.publish(name, signal)).rejects.toMatchObject({ kind: 'not-found' });
    });

    test('keeps names byte for byte, however long, and makes the directories above them', async () => {
      const { destination, held } = await make({});
      const paths = [...names, 'n'.repeat(255)].map((name) => `${name}/${name}`);
      for (const path of paths) {
        await stage(destination, { path, tag: 'tag' }, Buffer.from(path, 'latin1'));
        await destination.publish({ path, tag: 'tag' }, signal);
      }
      expect(held()).toEqual(Object.fromEntries(paths.map((path) => [path, path])));
    });

    test.each([TIME_US, 1_713_037_251_360_000, 0, 4_102_444_800_999_999, -86_400_000_000])(
      'keeps the time %d of a file and a directory',
      async (mtimeUs) => {
        const { destination } = await make({});
        const name = { path: 'd/file', tag: 'tag' };
        const stored = await stage(destination, name, 'text', mtimeUs);
        await destination.publish(name, signal);
        await destination.stampDirectory('d', mtimeUs, signal);
        for (const kept of [stored, await destination.stat('d/file', signal), await destination.stat('d', signal)]) {
          expect(Math.abs(kept.mtimeUs - mtimeUs)).toBeLessThan(destination.abilities.timePrecisionUs);
        }
      },
    );

    test('takes parts in any order, and reads back what it holds', async () => {
      const { destination } = await make({});
      const content = noise(5 * MIB + 3);
      const temporary = await destination.create({ path: 'file', tag: 'tag' }, content.length, signal);
      await temporary.write(content.subarray(MIB + 1), MIB + 1);
      await temporary.write(content.subarray(0, MIB + 1), 0);
      expect((await temporary.finish(TIME_US)).sizeBytes).toBe(content.length);
      const chunks = [];
      for await (const chunk of temporary.readBack(signal)) chunks.push(Buffer.from(chunk));
      await temporary.close();
      expect(Buffer.concat(chunks).equals(content)).toBe(true);
    });

    test('a successor goes on with a temporary, which its first owner can then no longer publish', async () => {
      const { destination, held } = await make({});
      const [first, second] = ['first', 'second'].map((tag) => ({ path: 'file', tag }));
      const begun = await destination.create(first, 13, signal);
      await begun.write(Buffer.from('half'), 0);
      await begun.sync();
      await begun.close();

      expect(await destination.takeOver(first, second.tag, signal)).toBe(true);
      expect(await destination.takeOver(first, second.tag, signal)).toBe(false);
      await expect(destination.publish(first, signal)).rejects.toMatchObject({ kind: 'not-found' });
      await expect(destination.resume(second, 5, 8, signal)).rejects.toMatchObject({ kind: 'not-found' });
      const resumed = await destination.resume(second, 4, 9, signal);
      await resumed.write(Buffer.from(' and half'), 4);
      await resumed.finish(TIME_US);
      await resumed.close();
      await destination.publish(second, signal);
      expect(held()).toEqual({ file: 'half and half' });
    });

    test('discarding may be repeated, and leaves the file of that name', async () => {
      const { destination, held } = await make({ file: 'old' });
      const name = { path: 'file', tag: 'tag' };
      await stage(destination, name, 'new');
      for (const each of [name, name, { path: 'no/such', tag: 'tag' }]) await destination.discard(each, signal);
      expect(held()).toEqual({ file: 'old' });
    });

    test('a file and a directory never replace each other', async () => {
      const { destination, held } = await make({ file: 'text', 'directory/inner': 'text' });
      const conflict = { kind: 'conflict', retryable: false };
      await expect(destination.create({ path: 'file/x', tag: 'tag' }, 0, signal)).rejects.toMatchObject(conflict);
      await expect(destination.makeDirectory('file', signal)).rejects.toMatchObject(conflict);
      const name = { path: 'directory', tag: 'tag' };
      await stage(destination, name, 'new');
      await expect(destination.publish(name, signal)).rejects.toMatchObject(conflict);
      await destination.discard(name, signal);
      expect(held()).toEqual({ file: 'text', 'directory/inner': 'text' });
    });
  });
}
