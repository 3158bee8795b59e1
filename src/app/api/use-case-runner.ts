import pLimit from 'p-limit';
import { IsolatedProcess } from '../../process/isolated-process.ts';
import type { ArgumentsOf, ResultOf, UseCaseApi, UseCaseName, UseCaseResponse } from './use-cases.ts';

const CONCURRENCY = 4;
/** Slow use cases have queues of their own, so that a silent server delays no report, and a report no action such as pause. */
const QUEUES: Partial<Record<UseCaseName, 'stores' | 'ledger'>> = {
  vet: 'stores',
  check: 'stores',
  survey: 'stores',
  surveyOfJob: 'stores',
  trash: 'stores',
  report: 'ledger',
  errors: 'ledger',
  find: 'ledger',
  changes: 'ledger',
};

/**
 * Runs use cases for the API, each in an isolated process that lasts for one call. So a long report, a hung mount or a
 * wait for the SQLite lock blocks neither the tracker nor another call, and an idle tracker holds no memory for them.
 * Like a console, the process reads `sys.properties` and opens the ledger itself, so its writes do not depend on the
 * tracker's membership.
 */
export class UseCaseRunner {
  readonly #homeDirectory: string;
  readonly #queues = { quick: pLimit(CONCURRENCY), stores: pLimit(CONCURRENCY), ledger: pLimit(CONCURRENCY) };

  constructor(homeDirectory: string) {
    this.#homeDirectory = homeDirectory;
  }

  /** The errors of the use case are in the response. This rejects only if the process dies, or if the signal ends it. */
  run<Name extends UseCaseName>(
    name: Name,
    values: ArgumentsOf<Name>,
    signal?: AbortSignal,
  ): Promise<UseCaseResponse<ResultOf<Name>>> {
    return this.#queues[QUEUES[name] ?? 'quick'](async () => {
      signal?.throwIfAborted();
      const child = new IsolatedProcess<UseCaseApi>('api').assign(name, {});
      signal?.addEventListener('abort', () => child.kill());
      try {
        const response = await child.addThread().call('runUseCase', this.#homeDirectory, name, values);
        return response as UseCaseResponse<ResultOf<Name>>;
      } finally {
        child.kill();
      }
    });
  }
}
