import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { instanceRole } from '../../src/stores/object/s3/instance-role.ts';
import { openCopyContext } from '../support/engine.ts';
import { httpProxy } from '../support/http-proxy.ts';
import { MockOss } from '../support/mock-oss.ts';
import { stopAfterTest } from '../support/server-lifetime.ts';
import { folderWith, ossStore } from '../support/test-stores.ts';
import { manyFiles } from '../support/trees.ts';

/** The mock OSS server rejects a signature that is older than 15 minutes. */
const WAIT_MS = 20 * 60_000;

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
  expect(oss.requests).toHaveLength(1);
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
  expect(oss.requests).toHaveLength(16);
});

describe('the credentials of an instance role', () => {
  const MINUTE_MS = 60_000;

  /**
   * Starts a mock metadata service on loopback, and makes it the SDK's endpoint. Each access key that it returns is
   * the number of that fetch.
   */
  async function mockMetadataService(lifetimeMs) {
    const service = { fetches: 0, isDown: false };
    const { address } = await stopAfterTest(
      httpProxy(0, ({ url }) => {
        if (service.isDown) return { status: 500 };
        if (!url.endsWith('/role')) return { body: 'role' };
        service.fetches += 1;
        const Expiration = new Date(Date.now() + lifetimeMs).toISOString();
        const credentials = { AccessKeyId: String(service.fetches), SecretAccessKey: 'secret', Token: '', Expiration };
        return { body: JSON.stringify(credentials) };
      }),
    );
    vi.stubEnv('AWS_EC2_METADATA_SERVICE_ENDPOINT', `http://${address}`);
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => {
      vi.useRealTimers();
      vi.unstubAllEnvs();
    });
    return service;
  }

  test.each([
    ['five minutes before they expire', 60 * MINUTE_MS, 55 * MINUTE_MS],
    ['at most once a minute', 2 * MINUTE_MS, MINUTE_MS],
  ])('are refreshed %s, by one fetch for all requests', async (_, lifetimeMs, cachedMs) => {
    await mockMetadataService(lifetimeMs);
    const provider = instanceRole();
    const keysOfTwoRequests = async () => (await Promise.all([provider(), provider()])).map((each) => each.accessKeyId);
    expect(await keysOfTwoRequests()).toEqual(['1', '1']);
    vi.setSystemTime(Date.now() + cachedMs - 1);
    expect(await keysOfTwoRequests()).toEqual(['1', '1']);
    vi.setSystemTime(Date.now() + 1);
    expect(await keysOfTwoRequests()).toEqual(['2', '2']);
  });

  test('are an outage while the service fails, and are fetched once it works again', async () => {
    const service = await mockMetadataService(60 * MINUTE_MS);
    const provider = instanceRole();
    service.isDown = true;
    await expect(provider()).rejects.toMatchObject({
      kind: 'unavailable',
      message: expect.stringContaining("the instance's metadata service gives no credentials"),
    });
    service.isDown = false;
    expect(await provider()).toMatchObject({ accessKeyId: '1' });
  });
});
