import { expect, onTestFinished, test, vi } from 'vitest';
import { GroupCommit } from '../../src/execute/commit/group-commit.ts';
import { noLimit, ThreadRateLimiter } from '../../src/limits/thread-rate-limiter.ts';
import { signal } from '../support/open-store.ts';

test.each([
  ['sets the pace', 20, 200],
  ['grants nothing more', 3_600_000, 200],
  ['is hardly reached', 2, 1000],
])('under a limit that %s, with %d ms for a grant, a group is committed after %d ms', async (_, grantMs, commitMs) => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const sleep = (ms, value) => new Promise((resolve) => setTimeout(resolve, ms, value));
  const byteLimiter = new ThreadRateLimiter(() => sleep(grantMs, 1));
  byteLimiter.setRate(50);
  const record = vi.fn();
  const context = { byteLimiter, fileLimiter: noLimit(), openedMs: -Infinity, strategy: { commit: async () => {} } };
  new GroupCommit(context, { record }).add({}, 'outcome');
  const copyMore = async () => {
    for (;;) await Promise.all([byteLimiter.take(1, signal), sleep(20)]);
  };
  void copyMore();

  await vi.advanceTimersByTimeAsync(commitMs - 1);
  expect(record).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(record).toHaveBeenCalledExactlyOnceWith(['outcome'], undefined);
});
