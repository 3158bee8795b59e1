// The routes that show no file names, and so are open on loopback.

import type { FastifyInstance } from 'fastify';
import manifest from '../../../package.json' with { type: 'json' };
import { sideOf } from '../../config/key.ts';
import { JOB_KEY_SECTIONS } from '../../config/keys.ts';
import { commandLine } from '../../model/command-line.ts';
import { jobJson, statusJson } from '../../output/status/status-json.ts';
import { SPANS, type KeyJson, type Overview, type Span } from '../api-types.ts';
import { resultOf } from '../use-case-replies.ts';
import { jobIdOf, latestRunOf, objectSchema, type ApiOptions, type JobRequest } from './common.ts';

const SPAN_QUERY = objectSchema({ span: { enum: SPANS, default: 'day' } });

export function addStatusRoutes(
  server: FastifyInstance,
  { monitor, throughput, useCases, isReadOnly }: ApiOptions,
): void {
  server.get('/api/status', async (): Promise<Overview> => {
    const status = statusJson(await monitor.status());
    return { ...status, version: manifest.version, readOnly: isReadOnly, command: commandLine('').trim() };
  });
  server.get<{ Querystring: { span: Span } }>('/api/throughput', { schema: { querystring: SPAN_QUERY } }, ({ query }) =>
    throughput.read(query.span, Date.now()),
  );
  server.get('/api/keys', () => ({ keys: keysJson() }));
  server.get<JobRequest>('/api/jobs/:job', async ({ params }) => {
    const latest = await latestRunOf(monitor, params.job);
    return jobJson(await monitor.jobStatus(latest));
  });
  server.get<JobRequest>('/api/jobs/:job/runs', async ({ params }, reply) =>
    resultOf(await useCases.read(reply, 'history', await jobIdOf(monitor, params.job))),
  );
}

function keysJson(): KeyJson[] {
  return Object.entries(JOB_KEY_SECTIONS).flatMap(([section, keys]) =>
    Object.entries(keys).map(([name, row]): KeyJson => ({
      name,
      section,
      meaning: row.meaning,
      default: row.defaultText ?? null,
      choices: row.parse.choices ?? null,
      side: sideOf(name, row) ?? null,
      stores: row.stores ?? null,
      repeated: row.isRepeated === true,
      secret: row.secrecy === 'always',
      live: (row.isLive && 'now') || (row.isLiveFromNextRun && 'next-run') || null,
    })),
  );
}
