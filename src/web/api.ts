// The routes under /api. docs/dashboard.md describes each.

import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import type { FastifyInstance } from 'fastify';
import manifest from '../../package.json' with { type: 'json' };
import { UseCaseRunner } from '../app/api/use-case-runner.ts';
import { findReportFile, readReportSummary } from '../app/results/report-files.ts';
import type { ReportScope } from '../app/results/report.ts';
import type { StatusMonitor } from '../app/status/status-monitor.ts';
import type { Home } from '../config/home.ts';
import { LIVE_FIELDS } from '../config/live-keys.ts';
import type { Run } from '../model/run.ts';
import { checkMessages } from '../output/commands/check-messages.ts';
import { controlMessages, retryMessages, submitMessages, updateMessages } from '../output/commands/job-messages.ts';
import { SUMMARY } from '../output/reports/names.ts';
import { jobJson, statusJson } from '../output/status/status-json.ts';
import { SPANS, type Overview, type Span } from './api-types.ts';
import { HttpError } from './http-error.ts';
import type { Throughput } from './throughput.ts';
import { UseCaseReplies } from './use-case-replies.ts';

const CONTROL_ACTIONS = ['pause', 'resume', 'trigger', 'finish', 'cancel'] as const;

const TEXT = { type: 'string', pattern: '^[^\\0]*$' };
const JOB_FILE_BODY = { ...objectSchema({ config: TEXT, hold: { type: 'boolean' } }), required: ['config'] };
/** The API cannot change a store's credentials. */
const UPDATE_BODY = objectSchema(Object.fromEntries(LIVE_FIELDS.map((key) => [key, { ...TEXT, maxLength: 4096 }])));
const SPAN_QUERY = objectSchema({ span: { enum: SPANS, default: 'day' } });
const RUN_QUERY = objectSchema({ run: { type: 'integer', minimum: 1 } });
const REPORT_PARAMS = objectSchema({ job: TEXT, run: { type: 'string', pattern: '^(full|[1-9][0-9]*)$' }, '*': TEXT });

type JobRequest = { Params: { job: string } };
type ReportRequest = { Params: { job: string; run: string; '*': string } };
type JobFileRequest = { Body: { config: string; hold?: boolean } };

export interface ApiOptions {
  readonly home: Home;
  readonly monitor: StatusMonitor;
  readonly throughput: Throughput;
  /** True if `httpToken` is not set. */
  readonly isReadOnly: boolean;
}

export function addApiRoutes(server: FastifyInstance, options: ApiOptions): void {
  const useCases = new UseCaseReplies(new UseCaseRunner(options.home.directory));
  addStatusRoutes(server, options);
  addResultRoutes(server, options, useCases);
  addCommandRoutes(server, options, useCases);
}

function addStatusRoutes(server: FastifyInstance, { monitor, throughput, isReadOnly }: ApiOptions): void {
  server.get('/api/status', async (): Promise<Overview> => {
    return { ...statusJson(await monitor.status()), version: manifest.version, readOnly: isReadOnly };
  });
  server.get<{ Querystring: { span: Span } }>('/api/throughput', { schema: { querystring: SPAN_QUERY } }, ({ query }) =>
    throughput.read(query.span, Date.now()),
  );
  server.get<JobRequest>('/api/jobs/:job', async ({ params }) => {
    const latest = await latestRunOf(monitor, params.job);
    return jobJson(await monitor.jobStatus(latest));
  });
}

function addResultRoutes(
  server: FastifyInstance,
  { home, monitor, isReadOnly }: ApiOptions,
  useCases: UseCaseReplies,
): void {
  // Any user of this machine can reach loopback, so the routes that show file names or write reports need the token.
  const requireToken = async (): Promise<void> => {
    if (isReadOnly) throw new HttpError(403, 'file names and reports need httpToken to be set in sys.properties');
  };
  const reportRoute = { onRequest: requireToken, schema: { params: REPORT_PARAMS } };

  server.get<JobRequest>('/api/jobs/:job/runs', async ({ params }) =>
    useCases.query('history', await jobIdOf(monitor, params.job)),
  );
  server.get<JobRequest & { Querystring: { run?: number } }>(
    '/api/jobs/:job/errors',
    { onRequest: requireToken, schema: { querystring: RUN_QUERY } },
    async ({ params, query }) => useCases.query('errors', await jobIdOf(monitor, params.job), query.run?.toString()),
  );
  server.get<ReportRequest>('/api/jobs/:job/reports/:run', reportRoute, async ({ params }) => {
    const scope: ReportScope = params.run === 'full' ? { isFull: true } : { isFull: false, runNumber: params.run };
    const folder = await useCases.query('report', await jobIdOf(monitor, params.job), scope);
    return readReportSummary(folder);
  });
  server.get<ReportRequest>('/api/jobs/:job/reports/:run/*', reportRoute, async ({ params }, reply) => {
    const file = params['*'];
    const path = await findReportFile(home, await latestRunOf(monitor, params.job), params.run, file);
    if (path === undefined) throw new HttpError(404, 'the report has no such file, or has not been written');
    return reply
      .type(file === SUMMARY ? 'application/json' : 'text/csv')
      .header('content-disposition', `attachment; filename="${basename(file)}"`)
      .send(createReadStream(path));
  });
}

function addCommandRoutes(server: FastifyInstance, { monitor }: ApiOptions, useCases: UseCaseReplies): void {
  server.post<JobFileRequest>('/api/check', { schema: { body: JOB_FILE_BODY } }, ({ body }, reply) =>
    useCases.command(reply, checkMessages, 'check', body.config),
  );
  server.post<JobFileRequest>('/api/jobs', { schema: { body: JOB_FILE_BODY } }, ({ body }, reply) =>
    useCases.command(reply, submitMessages, 'submit', body.config, body.hold ?? false),
  );
  server.patch<JobRequest & { Body: Record<string, string> }>(
    '/api/jobs/:job',
    { schema: { body: UPDATE_BODY } },
    async ({ params, body }, reply) => {
      const overrides = Object.entries(body).map(([key, value]) => `${key}=${value}`);
      return useCases.command(reply, updateMessages, 'update', await jobIdOf(monitor, params.job), overrides);
    },
  );
  server.post<JobRequest>('/api/jobs/:job/retry', async ({ params }, reply) =>
    useCases.command(reply, retryMessages, 'retry', await jobIdOf(monitor, params.job)),
  );
  for (const action of CONTROL_ACTIONS) {
    server.post<JobRequest>(`/api/jobs/:job/${action}`, async ({ params }, reply) =>
      useCases.command(reply, controlMessages, action, await jobIdOf(monitor, params.job)),
    );
  }
}

async function latestRunOf(monitor: StatusMonitor, nameOrId: string): Promise<Run> {
  const run = await monitor.findLatestRun(nameOrId);
  if (run === undefined) throw new HttpError(404, `there is no job ${nameOrId}`);
  return run;
}

async function jobIdOf(monitor: StatusMonitor, nameOrId: string): Promise<string> {
  return (await latestRunOf(monitor, nameOrId)).job.id;
}

function objectSchema(properties: object): object {
  return { type: 'object', properties, additionalProperties: false };
}
