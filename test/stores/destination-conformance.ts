// The conformance suite that every destination must pass. Each store's test file calls it with a function that makes
// such a destination.

import { describe, expect, test } from 'vitest';
import { sharedAbortController } from '../../src/util/concurrency.ts';
import { MIB, seededBytes } from '../support/trees.ts';

const { signal } = sharedAbortController();
const TIME_US = 1_713_037_251_360_123;
/** This is the smallest part size that S3 accepts. */
const PART_BYTES = 5 * MIB;

const isStaged = (destination) => destination.kind === 'staged';

/**
 * Returns the options that the engine passes to a bucket for an upload. The upload's state is saved in `name.state`.
 */
function uploadOptionsOf(name, sizeBytes, mtimeUs = TIME_US) {
  return {
    original: { sizeBytes, mtimeUs },
    partBytes: PART_BYTES,
    rateLimiter: { isLimited: false, take: async (bytes) => bytes },
    saveState: (state) => void (name.state = state),
  };
}

function begin(destination, name, sizeBytes, mtimeUs) {
  if (isStaged(destination)) return destination.create(name, sizeBytes, signal);
  return destination.beginUpload(name.path, uploadOptionsOf(name, sizeBytes, mtimeUs), signal);
}

async function writeUnpublished(destination, name, content, mtimeUs = TIME_US) {
  const writer = await begin(destination, name, content.length, mtimeUs);
  await writer.write(Buffer.from(content), 0);
  const written = await writer.finish(mtimeUs);
  await writer.close();
  if (isStaged(destination)) await destination.syncFiles([name], signal);
  return written;
}

async function publish(destination, name) {
  if (isStaged(destination)) await destination.publish(name, signal);
}

/**
 * `make(files)` resolves with a `destination` that holds the files, and with `readFiles()`, which reads each file's
 * text without using ferry. A bucket also gives `uploads()`, which counts its unfinished uploads. `lacks` names what
 * the store cannot keep.
 */
export function destinationConformance(title, { make, names, lacks = [], takesConditions }) {
  describe(`${title} as a destination`, () => {
    for (const sizeBytes of takesConditions ? [10, MIB] : []) {
      test(`${sizeBytes} bytes replace an old object, but not one that came after the lease was last confirmed`, async () => {
        const { destination, readFiles } = await make({ file: 'old' });
        const name = { path: 'file', tag: 'one' };
        const send = async (letter, confirmLease) => {
          const temporary = await destination.beginUpload(
            name.path,
            { ...uploadOptionsOf(name, sizeBytes), confirmLease },
            signal,
          );
          await temporary.write(Buffer.alloc(sizeBytes, letter), 0);
          await temporary.finish(TIME_US);
        };
        await send('a', async () => {});
        expect((await readFiles()).file[0]).toBe('a');
        const answers = [() => writeUnpublished(destination, name, 'newer'), () => Promise.reject(new Error('lost'))];
        await expect(send('b', () => answers.shift()())).rejects.toThrow('lost');
        expect((await readFiles()).file).toBe('newer');
      });
    }

    test('a file has its name only once it is whole, and then replaces the old one', async () => {
      const { destination, readFiles } = await make({ 'a/b/file': 'old' });
      const name = { path: 'a/b/file', tag: 'one' };
      const temporary = await begin(destination, name, 5);
      await temporary.write(Buffer.from('newer'), 0);
      expect((await readFiles())['a/b/file']).toBe('old');
      const stored = await temporary.finish(TIME_US);
      await temporary.close();
      if (isStaged(destination)) {
        await destination.syncFiles([name], signal);
        expect((await readFiles())['a/b/file']).toBe('old');
        expect(await destination.identityOf(name.path, signal)).not.toBe(stored.identity);
        await destination.publish(name, signal);
        await expect(destination.publish(name, signal)).rejects.toMatchObject({ kind: 'not-found' });
        await destination.syncDirectories(['a/b'], signal);
        expect(await destination.identityOf(name.path, signal)).toBe(
          lacks.includes('identity') ? undefined : stored.identity,
        );
        expect(await destination.identityOf('missing', signal)).toBeUndefined();
      }
      expect(await readFiles()).toEqual({ 'a/b/file': 'newer' });
      expect(await destination.stat('missing/deeper', signal)).toBeUndefined();
    });

    test('keeps names byte for byte, however long, and makes the directories above them', async () => {
      const { destination, readFiles } = await make({});
      const paths = [...names, 'n'.repeat(255)].map((name) => `${name}/${name}`);
      for (const path of paths) {
        await writeUnpublished(destination, { path, tag: 'tag' }, Buffer.from(path, 'latin1'));
        await publish(destination, { path, tag: 'tag' });
      }
      expect(await readFiles()).toEqual(Object.fromEntries(paths.map((path) => [path, path])));
    });

    const farTimesUs = lacks.includes('far times') ? [] : [0, 4_102_444_800_999_999, -86_400_000_000];
    test.each([TIME_US, 1_713_037_251_360_000, ...farTimesUs])(
      'keeps the time %d of a file and a directory',
      async (mtimeUs) => {
        const { destination } = await make({});
        const name = { path: 'd/file', tag: 'tag' };
        const stored = await writeUnpublished(destination, name, 'text', mtimeUs);
        await publish(destination, name);
        await destination[isStaged(destination) ? 'setDirectoryMetadata' : 'putDirectoryMarker']('d', mtimeUs, signal);
        const paths = lacks.includes('directory times') ? ['d/file'] : ['d/file', 'd'];
        for (const kept of [stored, ...(await Promise.all(paths.map((path) => destination.stat(path, signal))))]) {
          expect(Math.abs(kept.mtimeUs - mtimeUs)).toBeLessThan(destination.capabilities.timePrecisionUs);
        }
      },
    );

    test('takes parts in any order that it allows, and reads back what it holds', async () => {
      const { destination } = await make({});
      const content = seededBytes(PART_BYTES + MIB + 3);
      const temporary = await begin(destination, { path: 'file', tag: 'tag' }, content.length);
      for (const offset of destination.capabilities.isSequential ? [0, PART_BYTES] : [PART_BYTES, 0])
        await temporary.write(content.subarray(offset, offset + PART_BYTES), offset);
      expect((await temporary.finish(TIME_US)).sizeBytes).toBe(content.length);
      const chunks = [];
      for await (const chunk of temporary.readBack(signal)) chunks.push(Buffer.from(chunk));
      await temporary.close();
      expect(Buffer.concat(chunks).equals(content)).toBe(true);
    });

    test('a later attempt continues a temporary, which the first attempt can then no longer publish', async () => {
      const { destination, readFiles } = await make({});
      const content = seededBytes(PART_BYTES + 9);
      const first = { path: 'file', tag: 'first' };
      const begun = await begin(destination, first, content.length);
      await begun.write(content.subarray(0, PART_BYTES), 0);
      await begun.sync();
      await begun.close();

      const second = { ...first, tag: 'second' };
      const resume = (bytes) =>
        isStaged(destination)
          ? destination.resume(second, bytes, content.length - bytes, signal)
          : destination.resumeUpload(second, bytes, uploadOptionsOf(second, content.length), signal);
      if (isStaged(destination)) {
        expect(await destination.takeOver(first, second.tag, signal)).toBe(true);
        expect(await destination.takeOver(first, second.tag, signal)).toBe(false);
        await expect(destination.publish(first, signal)).rejects.toMatchObject({ kind: 'not-found' });
      }
      await expect(resume(PART_BYTES + 1)).rejects.toMatchObject({ kind: 'not-found' });
      // A checkpoint may lag behind what the store holds.
      const fromBytes = isStaged(destination) ? PART_BYTES - 100 : PART_BYTES;
      const resumed = await resume(fromBytes);
      await resumed.write(content.subarray(fromBytes), fromBytes);
      await resumed.finish(TIME_US);
      await resumed.close();
      await publish(destination, second);
      expect(
        Object.entries(await readFiles()).map(([path, text]) => [path, text === content.toString('latin1')]),
      ).toEqual([['file', true]]);
    });

    test('discarding may be repeated, and leaves the file of that name', async () => {
      const { destination, readFiles, uploads = () => 0 } = await make({ file: 'old' });
      const name = { path: 'file', tag: 'tag' };
      const temporary = await begin(destination, name, PART_BYTES + 1);
      await temporary.write(seededBytes(PART_BYTES), 0);
      await temporary.close();
      const discard = isStaged(destination) ? 'discard' : 'abortUpload';
      for (const each of [name, name, { ...name, path: 'no/such' }]) await destination[discard](each, signal);
      expect([await readFiles(), await uploads()]).toEqual([{ file: 'old' }, 0]);
    });

    if (lacks.includes('directories')) return;

    test('a file and a directory never replace each other', async () => {
      const { destination, readFiles } = await make({ file: 'text', 'directory/inner': 'text' });
      const conflict = { kind: 'conflict', retryable: false };
      await expect(begin(destination, { path: 'file/x', tag: 'tag' }, 0)).rejects.toMatchObject(conflict);
      await expect(destination.makeDirectory('file', signal)).rejects.toMatchObject(conflict);
      const name = { path: 'directory', tag: 'tag' };
      await writeUnpublished(destination, name, 'new');
      await expect(destination.publish(name, signal)).rejects.toMatchObject(conflict);
      await destination.discard(name, signal);
      expect(await readFiles()).toEqual({ file: 'text', 'directory/inner': 'text' });
    });

    test.each(['../x', 'd/../../x', '/x', 'a//b', 'a/./b', 'e/', ''])('the key %j fails by name', async (path) => {
      const { destination, readFiles } = await make({});
      await expect(begin(destination, { path, tag: 'tag' }, 0)).rejects.toMatchObject({ kind: 'invalid-name' });
      expect(await readFiles()).toEqual({});
    });
  });
}
