import type { Interceptor } from '../../stores/middleware/intercept.ts';

const MIN_INTERVAL_MS = 1000;

/** Sends a heartbeat as a store is called, at most once a second, so that the caller can tell slow work from a hung mount. */
export function beatOnEachCall(heartbeat: () => void): Interceptor {
  let sentAtMs = -Infinity;
  return (_method, proceed) => {
    if (performance.now() - sentAtMs >= MIN_INTERVAL_MS) {
      sentAtMs = performance.now();
      heartbeat();
    }
    return proceed();
  };
}
