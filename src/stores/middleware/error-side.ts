// Marks each error with the side that threw it. The engine needs this to tell "the source has no such file", which may
// mean that the file has vanished, from "the destination has lost the temporary", which never does.

import { FerryError, type Side } from '../../model/ferry-error.ts';
import type { Interceptor } from './intercept.ts';

export function tagErrorsWith(side: Side): Interceptor {
  const rethrow = (error: unknown): never => {
    if (error instanceof FerryError) error.side ??= side;
    throw error;
  };
  return (_method, proceed) => {
    try {
      return proceed().catch(rethrow);
    } catch (error) {
      // A local store makes blocking calls, and may throw before it returns a promise.
      return rethrow(error);
    }
  };
}
