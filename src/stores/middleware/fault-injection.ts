// Makes chosen calls of any store fail. Tests use it to show what the engine does after each kind of error.

import type { Interceptor } from './intercept.ts';

/** `faultFor` sees every call, numbered from 0. If it returns an error, that is thrown and the store is not called. */
export function injectFaults(faultFor: (method: string, callNumber: number) => Error | undefined): Interceptor {
  let callCount = 0;
  return async (method, proceed) => {
    // A file that is not closed would stay open for the rest of the test.
    if (method === 'close') return proceed();
    const fault = faultFor(method, callCount);
    callCount += 1;
    if (fault !== undefined) throw fault;
    return proceed();
  };
}
