// Runs a use case for a route, and maps how it ended to an HTTP status.

import type { FastifyReply } from 'fastify';
import type { UseCaseRunner } from '../app/api/use-case-runner.ts';
import type { ArgumentsOf, ResultOf, UseCaseName, UseCaseResponse } from '../app/api/use-cases.ts';
import { escapeMessage } from '../model/escape.ts';
import type { Messages } from '../output/commands/messages.ts';
import { HttpError } from './http-error.ts';

const STATUS = { done: 200, usage: 400, failed: 409, crashed: 500 } as const;

/** A use case's result, or the status and the errors with which it failed. */
type Answer<Result> = { readonly warnings: readonly string[] } & (
  { readonly result: Result } | { readonly status: number; readonly errors: readonly string[] }
);

export class UseCaseReplies {
  readonly #runner: UseCaseRunner;

  constructor(runner: UseCaseRunner) {
    this.#runner = runner;
  }

  /** For a GET route. Returns the result, or throws an `HttpError`. */
  async query<Name extends UseCaseName>(name: Name, ...values: ArgumentsOf<Name>): Promise<ResultOf<Name>> {
    const answer = await this.#run(name, values);
    if ('result' in answer) return answer.result;
    throw new HttpError(answer.status, answer.errors.map(escapeMessage).join('; '));
  }

  /** For a POST or PATCH route. Replies with the lines that the console prints for the same use case. */
  async command<Name extends UseCaseName>(
    reply: FastifyReply,
    messagesOf: (result: ResultOf<Name>) => Messages,
    name: Name,
    ...values: ArgumentsOf<Name>
  ): Promise<FastifyReply> {
    const answer = await this.#run(name, values);
    if (!('result' in answer))
      return send(reply, answer.status, { output: [], warnings: answer.warnings, errors: answer.errors });
    const { output, warnings, errors } = messagesOf(answer.result);
    const status = errors.length === 0 ? STATUS.done : STATUS.failed;
    return send(reply, status, { output, warnings: [...answer.warnings, ...warnings], errors });
  }

  async #run<Name extends UseCaseName>(name: Name, values: ArgumentsOf<Name>): Promise<Answer<ResultOf<Name>>> {
    let response: UseCaseResponse<ResultOf<Name>>;
    try {
      response = await this.#runner.run(name, ...values);
    } catch {
      return { status: STATUS.crashed, warnings: [], errors: [`${name} ended unexpectedly`] };
    }
    if ('result' in response) return response;
    const { warnings, errors, isUsageError } = response;
    return { status: isUsageError ? STATUS.usage : STATUS.failed, warnings, errors };
  }
}

function send(reply: FastifyReply, status: number, { output, warnings, errors }: Messages): FastifyReply {
  return reply.code(status).send({
    output: output.map(escapeMessage),
    warnings: warnings.map(escapeMessage),
    errors: errors.map(escapeMessage),
  } satisfies Messages);
}
