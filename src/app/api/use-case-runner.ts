import pLimit from 'p-limit';
import { IsolatedProcess } from '../../process/isolated-process.ts';
import type { ArgumentsOf, ResultOf, UseCaseApi, UseCaseName, UseCaseResponse } from './use-cases.ts';

const CONCURRENCY = 4;
/** These may take hours, so they have a queue of their own and never delay an action such as pause. */
const SLOW_USE_CASES: readonly UseCaseName[] = ['check', 'report', 'errors'];

/**
 * Runs use cases for the API, each in an isolated process that lasts for one call. So a long report, a hung mount or a
 * wait for the SQLite lock blocks neither the tracker nor another call, and an idle tracker holds no memory for them.
 * Like a console, the process reads `sys.properties` and opens the ledger itself, so its writes do not depend on the
 * tracker's membership.
 */
export class UseCaseRunner {
  readonly #homeDirectory: string;
  readonly #fastQueue = pLimit(CONCURRENCY);
  readonly #slowQueue = pLimit(CONCURRENCY);

  constructor(homeDirectory: string) {
    this.#homeDirectory = homeDirectory;
  }

  /** The errors of the use case are in the response. This rejects only if the process dies. */
  run<Name extends UseCaseName>(name: Name, ...values: ArgumentsOf<Name>): Promise<UseCaseResponse<ResultOf<Name>>> {
    const queue = SLOW_USE_CASES.includes(name) ? this.#slowQueue : this.#fastQueue;
    return queue(async () => {
      const child = new IsolatedProcess<UseCaseApi>('api').assign(name, {});
      try {
        const response = await child.addThread().call('runUseCase', this.#homeDirectory, name, values);
        return response as UseCaseResponse<ResultOf<Name>>;
      } finally {
        child.kill();
      }
    });
  }
}
