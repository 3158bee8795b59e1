// The routes under /api. docs/dashboard.md describes each.

import { createReadStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import type { FastifyInstance, FastifyReply } from 'fastify';
import manifest from '../../package.json' with { type: 'json' };
import { LIVE_FIELDS } from '../config/live-keys.ts';
import { STANDARD_INPUT } from '../config/read-text.ts';
import type { Daemon } from '../daemons/daemon.ts';
import type { Run } from '../model/run.ts';
import { SUMMARY } from '../output/reports/names.ts';
import { jobJson } from '../output/status/status-json.ts';
import { jobStatuses } from '../app/status/status.ts';
import { ConsoleCalls } from './console-calls.ts';
import { refusal } from './guard.ts';
import { SPANS, type Overview, type Span } from './shapes.ts';
import type { StatusReader } from './status-reader.ts';
import type { Throughput } from './throughput.ts';

const ACTIONS = ['pause', 'resume', 'trigger', 'finish', 'retry', 'cancel'];
const TEXT = { type: 'string', pattern: '^[^\\0]*$' };
const objectOf = (properties: object, more = {}): object => ({
  type: 'object',
  properties,
  additionalProperties: false,
  ...more,
});
const JOB_FILE = objectOf({ config: TEXT, hold: { type: 'boolean' } }, { required: ['config'] });
/** No login is among them, since these go on a command line. */
const CHANGES = objectOf(Object.fromEntries(LIVE_FIELDS.map((key) => [key, { ...TEXT, maxLength: 4096 }])));
const RUN_QUERY = objectOf({ run: { type: 'integer', minimum: 1 } });
const REPORT = objectOf({ job: TEXT, run: { type: 'string', pattern: '^(full|[1-9][0-9]*)$' }, '*': TEXT });

type OfJob = { Params: { job: string } };
type OfReport = { Params: { job: string; run: string; '*': string } };
type WithFile = { Body: { config: string; hold?: boolean } };

export interface Backing {
  readonly daemon: Daemon;
  readonly reader: StatusReader;
  readonly throughput: Throughput;
  readonly isReadOnly: boolean;
}

export function addApi(app: FastifyInstance, { daemon, reader, throughput, isReadOnly }: Backing): void {
  const { home, ledger, system } = daemon;
  const calls = new ConsoleCalls(home.directory);
  const latestOf = async ({ job }: OfJob['Params']): Promise<Run> => {
    const [run] = await ledger.runs.latest(job);
    if (run === undefined) throw refusal(404, `there is no job ${job}`);
    return run;
  };
  const idOf = async (params: OfJob['Params']): Promise<string> => (await latestOf(params)).job.id;
  const act = async (reply: FastifyReply, words: string[], input?: string): Promise<FastifyReply> => {
    const { status, said } = await calls.call(words, input);
    return reply.code(status).send(said);
  };
  const ask = async (...words: string[]): Promise<string> => {
    const { status, said } = await calls.call(words);
    if (status !== 200) throw refusal(status, said.errors.join('; '));
    return said.output.join('\n');
  };

  /** For the routes that show file names or write reports. Any user of this machine can reach loopback. */
  const onRequest = async (): Promise<void> => {
    if (isReadOnly) throw refusal(403, 'file names and reports need httpToken to be set in sys.properties');
  };

  app.get('/api/status', async (): Promise<Overview> => ({
    ...(await reader.read()),
    version: manifest.version,
    readOnly: isReadOnly,
  }));
  app.get<{ Querystring: { span: Span } }>(
    '/api/throughput',
    { schema: { querystring: objectOf({ span: { enum: SPANS, default: 'day' } }) } },
    ({ query }) => throughput.over(query.span, Date.now()),
  );
  app.get<OfJob>('/api/jobs/:job', async ({ params }) =>
    (await jobStatuses(ledger, { home, system: system.settings }, [await latestOf(params)])).map(jobJson).at(0),
  );
  app.get<OfJob>('/api/jobs/:job/runs', async ({ params }) =>
    JSON.parse(await ask('history', await idOf(params), '--json')),
  );
  app.get<OfJob & { Querystring: { run?: number } }>(
    '/api/jobs/:job/errors',
    { onRequest, schema: { querystring: RUN_QUERY } },
    async ({ params, query }) =>
      JSON.parse(await ask('errors', await idOf(params), '--json', ...(query.run ? [`--run=${query.run}`] : []))),
  );

  app.get<OfReport>('/api/jobs/:job/reports/:run', { onRequest, schema: { params: REPORT } }, async ({ params }) => {
    const folder = await ask('report', await idOf(params), params.run === 'full' ? '--full' : `--run=${params.run}`);
    return JSON.parse(await readFile(join(folder, SUMMARY), 'utf8'));
  });
  app.get<OfReport>(
    '/api/jobs/:job/reports/:run/*',
    { onRequest, schema: { params: REPORT } },
    async ({ params }, reply) => {
      const [{ job, settings }, file] = [await latestOf(params), params['*']];
      const folder = join(home.reportsDirectory(settings.name), params.run);
      const summary = await readFile(join(folder, SUMMARY), 'utf8').catch(() => '{}');
      const { jobId, lists = [] } = JSON.parse(summary) as { jobId?: string; lists?: { file: string }[] };
      if (jobId !== job.id || ![SUMMARY, ...lists.map((list) => list.file)].includes(file))
        throw refusal(404, 'the report has no such file, or has not been written');
      return reply
        .type(file === SUMMARY ? 'application/json' : 'text/csv')
        .header('content-disposition', `attachment; filename="${basename(file)}"`)
        .send(createReadStream(join(folder, file)));
    },
  );

  app.post<WithFile>('/api/check', { schema: { body: JOB_FILE } }, ({ body }, reply) =>
    act(reply, ['check', STANDARD_INPUT], body.config),
  );
  app.post<WithFile>('/api/jobs', { schema: { body: JOB_FILE } }, ({ body }, reply) =>
    act(reply, ['submit', STANDARD_INPUT, ...(body.hold ? ['--hold'] : [])], body.config),
  );
  app.patch<OfJob & { Body: Record<string, string> }>(
    '/api/jobs/:job',
    { schema: { body: CHANGES } },
    async ({ params, body }, reply) =>
      act(reply, [
        'update',
        await idOf(params),
        ...Object.entries(body).map(([key, value]) => `--set=${key}=${value}`),
      ]),
  );
  for (const action of ACTIONS)
    app.post<OfJob>(`/api/jobs/:job/${action}`, async ({ params }, reply) => act(reply, [action, await idOf(params)]));
}
