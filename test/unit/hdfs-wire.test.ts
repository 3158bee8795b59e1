// The readers of Hadoop's two protocols, against a server that cuts its bytes up anyhow, or damages them.

import { once } from 'node:events';
import { createServer } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import fc from 'fast-check';
import protobuf from 'protobufjs';
import { expect, onTestFinished, test } from 'vitest';
import { LOOPBACK } from '../../scripts/lab/loopback.ts';
import { DataConnection } from '../../src/stores/fs/hdfs/data-connection.ts';
import { PacketChecker } from '../../src/stores/fs/hdfs/packet-checker.ts';
import { RemoteError, RpcConnection } from '../../src/stores/fs/hdfs/rpc-connection.ts';
import { Wire, WireError } from '../../src/stores/fs/hdfs/wire.ts';
import { CRC32C } from '../../src/util/crc.ts';
import { forAllAsync } from '../support/seeded.ts';
import { noise } from '../support/trees.ts';

const CHUNK_BYTES = 512;
const cuts = fc.array(fc.nat(), { maxLength: 6 });
const tag = (field, wireType) => field * 8 + wireType;
const [VARINT, FIXED64, BYTES, FIXED32] = [0, 1, 2, 5];
const message = (write) => Buffer.from(write(protobuf.Writer.create()).finish());
const delimited = (bytes) => message((writer) => writer.bytes(bytes));

function uint(length, value) {
  const bytes = Buffer.alloc(length);
  bytes.writeUIntBE(value, 0, length);
  return bytes;
}

/** Resolves with a function that gives the address at which the next client gets those bytes, and then the end. */
async function speaker() {
  let pieces;
  const server = createServer({ noDelay: true }, async (socket) => {
    socket.on('error', () => {}).resume();
    for (const piece of pieces) await nextTurn(socket.write(piece));
    socket.end();
  });
  onTestFinished(() => server.close());
  await once(server.listen(0, LOOPBACK), 'listening');
  return (bytes, places = []) => {
    const ends = [...places.map((place) => place % (bytes.length + 1)), bytes.length].sort((a, b) => a - b);
    pieces = ends.map((end, at) => bytes.subarray(ends[at - 1] ?? 0, end));
    return { host: LOOPBACK, port: server.address().port };
  };
}

/** Cut short, with a byte changed, or with bytes left out. */
const damage = fc
  .tuple(fc.nat(2), fc.oneof(fc.nat(60), fc.nat()), fc.integer({ min: 1, max: 255 }))
  .map(([how, place, value]) => (bytes) => {
    const at = place % bytes.length;
    if (how === 0) return bytes.subarray(0, at);
    if (how === 1) return Buffer.from(bytes.with(at, bytes[at] ^ value));
    return Buffer.concat([bytes.subarray(0, at), bytes.subarray(at + value)]);
  });

function rpcReply(callId, body) {
  const header = message((writer) => writer.uint32(tag(1, VARINT)).uint32(callId).uint32(tag(2, VARINT)).uint32(0));
  const frame = Buffer.concat([delimited(header), delimited(body)]);
  return Buffer.concat([uint(4, frame.length), frame]);
}

/** What a DataNode sends for a range: whole chunks, in packets, and an empty packet. */
function blockReply(block, offset, length, chunksInPacket) {
  const start = offset - (offset % CHUNK_BYTES);
  const end = Math.min(block.length, Math.ceil((offset + length) / CHUNK_BYTES) * CHUNK_BYTES);
  const checksum = message((writer) =>
    writer.uint32(tag(1, VARINT)).int32(2).uint32(tag(2, VARINT)).uint32(CHUNK_BYTES),
  );
  const info = message((writer) => writer.uint32(tag(1, BYTES)).bytes(checksum).uint32(tag(2, VARINT)).uint64(start));
  const parts = [
    delimited(message((writer) => writer.uint32(tag(1, VARINT)).int32(0).uint32(tag(4, BYTES)).bytes(info))),
  ];
  for (let at = start, data; data?.length !== 0; at += data.length) {
    data = block.subarray(at, Math.min(end, at + chunksInPacket * CHUNK_BYTES));
    const sums = Array.from({ length: Math.ceil(data.length / CHUNK_BYTES) }, (_, chunk) =>
      uint(4, CRC32C.of(data.subarray(chunk * CHUNK_BYTES, (chunk + 1) * CHUNK_BYTES))),
    );
    const header = message((writer) =>
      writer.uint32(tag(1, FIXED64)).sfixed64(at).uint32(tag(4, FIXED32)).sfixed32(data.length),
    );
    parts.push(uint(4, 4 + 4 * sums.length + data.length), uint(2, header.length), header, ...sums, data);
  }
  return Buffer.concat(parts);
}

const range = fc
  .tuple(fc.nat(2000), fc.integer({ min: 1, max: 3000 }), fc.nat(600), fc.integer({ min: 1, max: 4 }))
  .map(([offset, length, more, chunks]) => {
    const block = noise(offset + length + more);
    return {
      offset,
      length,
      wanted: block.subarray(offset, offset + length),
      reply: blockReply(block, offset, length, chunks),
    };
  });

/** Resolves with all that was let out, and with the error that ended it early. */
async function readRange(address, { offset, length }) {
  const [connection, pieces] = [new DataConnection(address, new PacketChecker()), []];
  let error;
  try {
    await connection.request({ block: Buffer.of(), token: Buffer.of() }, offset, length);
    while (!connection.isDrained) pieces.push(Buffer.from((await connection.next()).data));
    await connection.finish();
  } catch (caught) {
    error = caught;
  }
  connection.close();
  return { got: Buffer.concat(pieces), error };
}

test('exact amounts are read however the bytes arrive, and then the end is an error', async () => {
  const say = await speaker();
  const lengths = fc.array(fc.oneof(fc.nat(9), fc.nat(700_000)), { maxLength: 5 });
  await forAllAsync([lengths, cuts], async (all, places) => {
    const parts = all.map((length, at) => noise(length, String(at)));
    const wire = new Wire(say(Buffer.concat(parts), places));
    for (const part of parts) expect((await wire.exact(part.length)).equals(part)).toBe(true);
    await expect(wire.exact(1)).rejects.toBeInstanceOf(WireError);
  });
});

test('each call gets its own reply, in whatever order they come', async () => {
  const say = await speaker();
  const bodies = [0, 1, 200, 70_000].map((length) => noise(length));
  await forAllAsync([fc.shuffledSubarray([0, 1, 2, 3], { minLength: 4 }), cuts], async (order, places) => {
    const connection = new RpcConnection(
      say(Buffer.concat(order.map((at) => rpcReply(at + 1, bodies[at]))), places),
      'me',
    );
    const replies = await Promise.all(bodies.map(() => connection.call('any', Buffer.of(0))));
    expect(replies.map((reply, at) => reply.equals(bodies[at]))).toEqual([true, true, true, true]);
    connection.close();
  });
});

test('a damaged reply leaves no call waiting', async () => {
  const say = await speaker();
  await forAllAsync([damage], async (spoil) => {
    const connection = new RpcConnection(say(spoil(Buffer.concat([1, 2].map((id) => rpcReply(id, noise(3)))))), 'me');
    const results = await Promise.allSettled([1, 2].map(() => connection.call('any', Buffer.of(0))));
    for (const { reason } of results.filter(({ status }) => status === 'rejected'))
      expect(reason instanceof WireError || reason instanceof RemoteError, reason.stack).toBe(true);
    connection.close();
  });
});

test('any range of a block is read exactly', async () => {
  const say = await speaker();
  await forAllAsync([range, cuts], async (asked, places) =>
    expect(await readRange(say(asked.reply, places), asked)).toEqual({ got: asked.wanted, error: undefined }),
  );
});

test('a damaged stream lets out no wrong byte, and does not end early without an error', async () => {
  const say = await speaker();
  const check = async (asked, spoil) => {
    const { got, error } = await readRange(say(spoil(asked.reply)), asked);
    expect(got.equals(error === undefined ? asked.wanted : asked.wanted.subarray(0, got.length))).toBe(true);
  };
  await forAllAsync([range, damage], check, 500);
});
