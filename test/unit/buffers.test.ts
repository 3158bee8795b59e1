// Tests the buffers that the bytes of large files pass through.

import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:http';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { LOOPBACK } from '../../scripts/lab/loopback.ts';
import { KIB, MIB } from '../../src/model/units.ts';
import { POOLED_CALLS } from '../../src/stores/fs/local/file-calls.ts';
import { HttpClient } from '../../src/stores/net/http-client.ts';
import { bodyOf, HttpRange } from '../../src/stores/net/http-range.ts';
import { readIntoReusedBuffers, returnChunk } from '../../src/stores/net/receive-buffers.ts';
import { BLOCK_BYTES, blockBuffers } from '../../src/stores/block-buffers.ts';
import { koffi } from '../../src/util/lazy-libraries.ts';
import { openCopyContext } from '../support/engine.ts';
import { signal } from '../support/open-store.ts';
import { digestsOf, folderStore, folderWith } from '../support/test-stores.ts';

describe('a block', () => {
  const pool = blockBuffers();
  const blocks = [pool.acquire(), pool.acquire()];

  test('starts at a multiple of its size', () => {
    for (const block of blocks)
      expect([block.length, koffi().address(block) % BigInt(BLOCK_BYTES)]).toEqual([BLOCK_BYTES, 0n]);
  });

  test('asks for a huge page, if the kernel has them', () => {
    const start = koffi().address(blocks[0]).toString(16).padStart(8, '0');
    const mapping = new RegExp(`^${start}-[^]*?^VmFlags:(.*)`, 'm').exec(fs.readFileSync('/proc/self/smaps', 'utf8'));
    expect(mapping?.[1].includes(' hg') ?? false).toBe(fs.existsSync('/sys/kernel/mm/transparent_hugepage'));
  });

  test.each([
    [2 * BLOCK_BYTES - 1, 0],
    [2 * BLOCK_BYTES + 1, 2],
  ])('between local disks, %d bytes take %d direct writes', async (bytes, directWrites) => {
    const [source, destination] = [folderWith({ file: bytes }), folderStore()];
    const { copy } = await openCopyContext(source, destination, {}, { isLocalDisk: true });
    // On a local disk, only direct writes go through the thread pool.
    const write = vi.spyOn(POOLED_CALLS, 'write');
    onTestFinished(() => write.mockRestore());
    await copy('file');
    expect(write).toHaveBeenCalledTimes(directWrites);
    expect(await digestsOf(destination)).toEqual(await digestsOf(source));
  });
});

describe('a receive buffer', () => {
  /** Does what Node does for one read from a socket. */
  function receive(bytes) {
    let chunk;
    const onread = readIntoReusedBuffers(() => ({ push: (pushed) => (chunk = pushed) }));
    const buffer = onread.buffer();
    onread.callback(bytes, buffer);
    return { buffer, chunk };
  }

  test('is used again only when all of its bytes have been returned', () => {
    const { buffer, chunk } = receive(100 * KIB);
    returnChunk(chunk.subarray(1));
    expect(receive(100 * KIB).buffer === buffer).toBe(false);
    returnChunk(chunk.subarray(0, 1));
    expect(receive(100 * KIB).buffer === buffer).toBe(true);
  });

  test('is used again at once after a short read, whose bytes stay as they were', () => {
    const { buffer, chunk } = receive(100);
    const before = Buffer.from(chunk);
    expect(receive(100).buffer === buffer).toBe(true);
    buffer.set(before.map((byte) => ~byte));
    expect(chunk).toEqual(before);
  });

  test.each(['content-length', 'transfer-encoding'])('never mixes downloads that have a %s', async (header) => {
    const contents = Array.from({ length: 4 }, () => randomBytes(16 * MIB));
    const server = createServer((request, response) => {
      const content = contents[Number(request.url.slice(1))];
      response.setHeader(header, header === 'content-length' ? content.length : 'chunked').end(content);
    });
    await once(server.listen(0, LOOPBACK), 'listening');
    const client = new HttpClient('test', {});
    onTestFinished(() => {
      client.close();
      server.close();
    });
    const operation = { verb: 'read', path: 'file' };
    const origin = `http://${LOOPBACK}:${server.address().port}`;
    const isDownloadedRight = async (content, index) => {
      const request = { origin, method: 'GET', path: `/${index}`, headers: {} };
      const open = async () => bodyOf(await client.send(() => request, {}, operation, signal));
      const range = new HttpRange(0, open, operation, signal);
      const copy = Buffer.alloc(content.length);
      for (let start = 0; start < copy.length; start += 100_001) {
        await range.read(copy.subarray(start, start + 100_001));
        // The other downloads continue while this one has unread bytes.
        await new Promise(setImmediate);
      }
      return copy.equals(content);
    };
    expect(await Promise.all(contents.map(isDownloadedRight))).toEqual([true, true, true, true]);
  });
});
