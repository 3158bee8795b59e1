import { expect, onTestFinished, test, vi } from 'vitest';
import { folderWith, forThisTest, ossEnd } from '../support/ends.ts';
import { copier } from '../support/engine.ts';
import { OssStandIn } from '../support/oss.ts';
import { manyFiles } from '../support/trees.ts';

/** The stand-in refuses a signature after 15 minutes. */
const WAIT_MS = 20 * 60_000;

async function uploading(files, keys) {
  const oss = await forThisTest(new OssStandIn().start());
  const context = await copier(folderWith(files), ossEnd(oss), keys);
  vi.useFakeTimers({ toFake: ['Date'] });
  onTestFinished(() => vi.useRealTimers());
  oss.requests.length = 0;
  return { oss, context, wait: () => void vi.setSystemTime(Date.now() + WAIT_MS) };
}

test('a request is signed after its wait for the limit', async () => {
  const { oss, context, wait } = await uploading({ file: 10 });
  context.byteLimiter = { isLimited: true, take: async (bytes) => (wait(), bytes) };
  expect(await context.copy('file')).toMatchObject({ status: 'done' });
  expect(oss.requests).toHaveLength(1);
});

test('a request is signed after its wait for a connection', async () => {
  const files = manyFiles(16, 10);
  const { oss, context, wait } = await uploading(files, { destMaxConnections: 1 });
  oss.intercept = (_, serve) => {
    const reply = serve();
    if (reply.status === undefined) wait();
    return reply;
  };
  const outcomes = await Promise.all(Object.keys(files).map(context.copy));
  expect(outcomes.map(({ status }) => status)).toEqual(Array(16).fill('done'));
  expect(oss.requests).toHaveLength(16);
});
