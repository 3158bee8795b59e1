import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { PacketJoiner } from '../../src/stores/fs/sftp/packet-joiner.ts';
import { seededBytes } from '../support/trees.ts';

function joinerOf(maxPacketBytes) {
  const packets = [];
  return { packets, joiner: new PacketJoiner(maxPacketBytes, (data) => packets.push(Buffer.from(data))) };
}

test.each([
  [32_768, [10, 20, 30], [60]],
  [32_768, [10, 20_000, 30, 40], [10, 20_000, 70]],
  [100, [60, 40, 1, 100], [100, 1, 100]],
])('with packets of %d bytes, requests of %j go in order as %j', async (maxPacketBytes, sizes, packetSizes) => {
  const { packets, joiner } = joinerOf(maxPacketBytes);
  const requests = sizes.map((size, index) => seededBytes(size, String(index)));
  for (const request of requests) {
    const reused = Buffer.from(request);
    joiner.send(reused);
    reused.fill(0);
  }
  await nextTurn();
  expect(packets.map(({ length }) => length)).toEqual(packetSizes);
  expect(Buffer.concat(packets)).toEqual(Buffer.concat(requests));
});

test('nothing is sent after the connection has closed', async () => {
  const { packets, joiner } = joinerOf(100);
  joiner.send(Buffer.from('request'));
  joiner.close();
  await nextTurn();
  expect(packets).toEqual([]);
});
