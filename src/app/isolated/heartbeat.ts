import type { Interceptor } from '../../stores/middleware/intercept.ts';

const MIN_INTERVAL_MS = 1000;

/** Returns a function that may be called at any rate, and sends at most one heartbeat a second. */
export function throttled(heartbeat: () => void): () => void {
  let sentAtMs = -Infinity;
  return () => {
    if (performance.now() - sentAtMs < MIN_INTERVAL_MS) return;
    sentAtMs = performance.now();
    heartbeat();
  };
}

/** Sends a heartbeat as a store is called, so that the caller can tell slow work from a hung mount. */
export function beatOnEachCall(heartbeat: () => void): Interceptor {
  return (_method, proceed) => {
    heartbeat();
    return proceed();
  };
}
