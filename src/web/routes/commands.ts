// The routes that run the console's commands. All of them need the token.

import type { FastifyInstance, FastifyReply } from 'fastify';
import { BULK_ACTIONS, type ActionOptions, type JobAction, type JobRequestBody } from '../../app/api/action-types.ts';
import type { Fields } from '../../config/caller.ts';
import { send, type Answer } from '../use-case-replies.ts';
import { jobIdOf, objectSchema, RUN_NUMBER, TEXT, type ApiOptions, type JobRequest } from './common.ts';

const FLAG = { type: 'boolean' };
const KEYS = { type: 'object', additionalProperties: { anyOf: [TEXT, { type: 'array', items: TEXT }] } };
const JOB_FIELDS = { config: TEXT, keys: KEYS, hold: FLAG, replace: FLAG, contact: FLAG };

/** The options that each action takes. */
const ACTION_FIELDS: Readonly<Record<JobAction, object>> = {
  pause: {},
  resume: {},
  cancel: {},
  clean: {},
  trigger: { at: TEXT },
  finish: { keys: KEYS },
  update: { keys: KEYS },
  retry: { run: RUN_NUMBER, as: TEXT, keys: KEYS },
  accept: { cause: TEXT },
};

type JobFileRequest = { Body: JobRequestBody & { list?: boolean } };

export function addCommandRoutes(server: FastifyInstance, options: ApiOptions): void {
  // An action needs no body.
  server.addHook('preValidation', async (request) => {
    request.body ??= {};
  });
  addJobFileRoutes(server, options);
  addActionRoutes(server, options);
  addTrashRoutes(server, options);
}

function addJobFileRoutes(server: FastifyInstance, { monitor, useCases }: ApiOptions): void {
  const withBody = (fields: object): object => ({ schema: { body: objectSchema(fields) } });
  const sendIfVetted = async (
    reply: FastifyReply,
    body: JobRequestBody,
    needsFreeName: boolean,
    next: () => Promise<Answer<object>>,
  ): Promise<FastifyReply> => {
    const vetted = body.contact ? await useCases.read(reply, 'vet', body, needsFreeName) : undefined;
    if (vetted !== undefined && !('result' in vetted)) return send(reply, vetted);
    const answer = await next();
    return send(reply, { ...answer, warnings: [...(vetted?.warnings ?? []), ...answer.warnings] });
  };
  server.post<JobFileRequest>('/api/check', withBody({ ...JOB_FIELDS, list: FLAG }), ({ body }, reply) =>
    sendIfVetted(reply, body, false, () => useCases.read(reply, 'check', body, body.list ?? false)),
  );
  server.post<JobFileRequest>('/api/jobs', withBody(JOB_FIELDS), ({ body }, reply) =>
    sendIfVetted(reply, body, !body.replace, () => useCases.run('submit', body)),
  );
  server.post<JobFileRequest>('/api/survey', withBody({ config: TEXT, keys: KEYS }), async ({ body }, reply) =>
    send(reply, await useCases.read(reply, 'survey', body)),
  );
  server.post<JobRequest>('/api/jobs/:job/survey', async ({ params }, reply) =>
    send(reply, await useCases.read(reply, 'surveyOfJob', await jobIdOf(monitor, params.job))),
  );
}

function addActionRoutes(server: FastifyInstance, { monitor, useCases }: ApiOptions): void {
  const act = async (
    reply: FastifyReply,
    action: JobAction,
    job: string,
    options: ActionOptions,
  ): Promise<FastifyReply> => send(reply, await useCases.run('act', action, await jobIdOf(monitor, job), options));
  for (const [action, fields] of Object.entries(ACTION_FIELDS) as [JobAction, object][]) {
    // A client may send any body to an action that takes none.
    const schema = Object.keys(fields).length === 0 ? {} : { body: objectSchema(fields) };
    server.post<JobRequest & { Body: ActionOptions }>(
      `/api/jobs/:job/${action}`,
      { schema },
      ({ params, body }, reply) => act(reply, action, params.job, body),
    );
  }
  server.patch<JobRequest & { Body: Fields }>('/api/jobs/:job', { schema: { body: KEYS } }, ({ params, body }, reply) =>
    act(reply, 'update', params.job, { keys: body }),
  );
  for (const action of BULK_ACTIONS) {
    const fields = {
      ...(action === 'retry' ? {} : ACTION_FIELDS[action]),
      jobs: { type: 'array', items: TEXT, minItems: 1 },
    };
    server.post<{ Body: ActionOptions & { jobs: string[] } }>(
      `/api/actions/${action}`,
      { schema: { body: objectSchema(fields, 'jobs') } },
      async ({ body }, reply) => send(reply, await useCases.run('actOnSeveral', action, body.jobs, body)),
    );
  }
}

function addTrashRoutes(server: FastifyInstance, { monitor, useCases }: ApiOptions): void {
  const schema = { body: objectSchema({ run: RUN_NUMBER, files: { type: 'integer', minimum: 0 } }) };
  for (const action of ['restore', 'empty'] as const) {
    server.post<JobRequest & { Body: { run?: number; files?: number } }>(
      `/api/jobs/:job/trash/${action}`,
      { schema },
      async ({ params, body }, reply) =>
        send(reply, await useCases.run('trash', await jobIdOf(monitor, params.job), action, body.run, body.files)),
    );
  }
}
