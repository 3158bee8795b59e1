// Runs a use case for a route, and maps how it ended to an HTTP status.

import type { FastifyReply } from 'fastify';
import type { UseCaseRunner } from '../app/api/use-case-runner.ts';
import type { ArgumentsOf, ResultOf, UseCaseName } from '../app/api/use-cases.ts';
import { escapeMessage } from '../model/escape.ts';
import type { Messages, Mistake } from '../output/commands/messages.ts';
import { HttpError } from './http-error.ts';

const STATUS = { done: 200, usage: 400, failed: 409, crashed: 500 } as const;

/** A use case's result, or the status and the errors with which it failed. */
export type Answer<Result> = { readonly warnings: readonly string[] } & (
  | { readonly result: Result }
  | { readonly status: number; readonly errors: readonly string[]; readonly mistakes?: readonly Mistake[] }
);

export class UseCaseReplies {
  readonly #runner: UseCaseRunner;

  constructor(runner: UseCaseRunner) {
    this.#runner = runner;
  }

  /** Runs the use case to its end, even if its client leaves. */
  run<Name extends UseCaseName>(name: Name, ...values: ArgumentsOf<Name>): Promise<Answer<ResultOf<Name>>> {
    return this.#run(name, values);
  }

  /** For a use case that changes nothing. It is ended when the client of `reply` leaves. */
  read<Name extends UseCaseName>(
    reply: FastifyReply,
    name: Name,
    ...values: ArgumentsOf<Name>
  ): Promise<Answer<ResultOf<Name>>> {
    const left = new AbortController();
    if (reply.raw.destroyed) left.abort();
    reply.raw.once('close', () => left.abort());
    return this.#run(name, values, left.signal);
  }

  async #run<Name extends UseCaseName>(
    name: Name,
    values: ArgumentsOf<Name>,
    signal?: AbortSignal,
  ): Promise<Answer<ResultOf<Name>>> {
    const response = await this.#runner.run(name, values, signal).catch(() => undefined);
    if (response === undefined) return { status: STATUS.crashed, warnings: [], errors: [`${name} ended unexpectedly`] };
    if ('result' in response) return response;
    const { isUsageError, ...failure } = response;
    return { ...failure, status: isUsageError ? STATUS.usage : STATUS.failed };
  }
}

/** For a GET route. Returns the result, or throws an `HttpError`. */
export function resultOf<Result>(answer: Answer<Result>): Result {
  if ('result' in answer) return answer.result;
  throw new HttpError(answer.status, answer.errors.map(escapeMessage).join('; '));
}

/** For any other route. The reply has the three lists of `Messages`, and whatever else the result has. */
export function send(reply: FastifyReply, answer: Answer<Partial<Messages> | object>): FastifyReply {
  const { status, ...result } = (
    'result' in answer ? answer.result : { ...answer, warnings: [] }
  ) as Partial<Messages> & { status?: number };
  const { output = [], warnings = [], errors = [] } = result;
  return reply.code(status ?? (errors.length === 0 ? STATUS.done : STATUS.failed)).send({
    ...result,
    output: output.map(escapeMessage),
    warnings: [...new Set([...answer.warnings, ...warnings])].map(escapeMessage),
    errors: errors.map(escapeMessage),
  } satisfies Messages);
}
