import { expect, onTestFinished, test, vi } from 'vitest';
import { openCopyContext } from '../support/engine.ts';
import { MockOss } from '../support/mock-oss.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { folderWith, ossStore } from '../support/test-stores.ts';
import { manyFiles } from '../support/trees.ts';

/** The mock OSS server rejects a signature that is older than 15 minutes. */
const WAIT_MS = 20 * 60_000;

const isPut = ({ method }) => method === 'PUT';

async function setUpUpload(files, keys) {
  const oss = await stopAfterTest(new MockOss().start());
  const context = await openCopyContext(folderWith(files), ossStore(oss), keys);
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  oss.requests.length = 0;
  return { oss, context, advanceClock: () => vi.setSystemTime(Date.now() + WAIT_MS) };
}

test('a request is signed after its wait for the limit', async () => {
  const { oss, context, advanceClock } = await setUpUpload({ file: 10 });
  context.byteLimiter = {
    isLimited: true,
    take: async (bytes) => {
      advanceClock();
      return bytes;
    },
  };
  expect(await context.copy('file')).toMatchObject({ status: 'done' });
  expect(oss.requests.filter(isPut)).toHaveLength(1);
});

test('a request is signed after its wait for a connection', async () => {
  const files = manyFiles(16, 10);
  const { oss, context, advanceClock } = await setUpUpload(files, { destMaxConnections: 1 });
  oss.intercept = (_, serve) => {
    const reply = serve();
    if (reply.status === undefined) advanceClock();
    return reply;
  };
  const outcomes = await Promise.all(Object.keys(files).map(context.copy));
  expect(outcomes.map(({ status }) => status)).toEqual(Array(16).fill('done'));
  expect(oss.requests.filter(isPut)).toHaveLength(16);
});
