// The GET routes that show file names or settings, or that write reports.

import { createReadStream } from 'node:fs';
import { basename } from 'node:path';
import { Readable } from 'node:stream';
import type { FastifyInstance, FastifyReply } from 'fastify';
import { findReportFile, readReportSummary } from '../../app/results/report-files.ts';
import type { ReportScope } from '../../app/results/report.ts';
import { SIGN_OFF, SUMMARY } from '../../output/reports/names.ts';
import type { DeletionsJson } from '../api-types.ts';
import { HttpError } from '../http-error.ts';
import { resultOf } from '../use-case-replies.ts';
import { jobIdOf, latestRunOf, objectSchema, RUN_NUMBER, TEXT, type ApiOptions, type JobRequest } from './common.ts';

const SHOWN_DELETIONS = 200;
const WITH_RUN = { schema: { querystring: objectSchema({ run: RUN_NUMBER }) } };
const WITH_PATH = { schema: { querystring: objectSchema({ path: TEXT }, 'path') } };
const REPORT = {
  schema: { params: objectSchema({ job: TEXT, run: { type: 'string', pattern: '^(full|[1-9][0-9]*)$' }, '*': TEXT }) },
};
const REPORT_FILE_TYPES: Readonly<Record<string, string>> = { [SUMMARY]: 'application/json', [SIGN_OFF]: 'text/html' };

type RunRequest = JobRequest & { Querystring: { run?: number } };
type ReportRequest = { Params: { job: string; run: string; '*': string } };

/** Call it with a server of its own, since it adds a hook for all routes. */
export function addResultRoutes(server: FastifyInstance, { home, monitor, useCases, isReadOnly }: ApiOptions): void {
  // Any user of this machine can reach loopback.
  server.addHook('onRequest', async () => {
    if (isReadOnly) throw new HttpError(403, 'file names and reports need httpToken to be set in sys.properties');
  });

  for (const name of ['errors', 'changes'] as const) {
    server.get<RunRequest>(`/api/jobs/:job/${name}`, WITH_RUN, async ({ params, query }, reply) =>
      resultOf(await useCases.read(reply, name, await jobIdOf(monitor, params.job), query.run?.toString())),
    );
  }
  server.get<JobRequest>('/api/jobs/:job/settings', async ({ params }, reply) =>
    resultOf(await useCases.read(reply, 'show', await jobIdOf(monitor, params.job))),
  );
  server.get<JobRequest & { Querystring: { path: string } }>(
    '/api/jobs/:job/files',
    WITH_PATH,
    async ({ params, query }, reply) =>
      resultOf(await useCases.read(reply, 'find', await jobIdOf(monitor, params.job), query.path)),
  );
  server.get<RunRequest>('/api/jobs/:job/trash', WITH_RUN, async ({ params, query }, reply) =>
    resultOf(await useCases.read(reply, 'trash', await jobIdOf(monitor, params.job), 'show', query.run)),
  );

  server.get<JobRequest>('/api/jobs/:job/deletions', async ({ params }): Promise<DeletionsJson> => {
    const latest = await latestRunOf(monitor, params.job);
    const paths: string[] = [];
    for await (const some of monitor.undecidedDeletions(latest)) if (paths.push(...some) >= SHOWN_DELETIONS) break;
    const { counts, trash } = latest.pass;
    const files = trash.hold === undefined ? counts.stale : trash.files;
    return { files: paths.length === 0 ? 0 : files, paths: paths.slice(0, SHOWN_DELETIONS) };
  });
  server.get<JobRequest>('/api/jobs/:job/deletions.list', async ({ params }, reply) => {
    const batches = Readable.from(monitor.undecidedDeletions(await latestRunOf(monitor, params.job)));
    const lines = batches.map((paths: string[]) => paths.map((path) => `${path}\n`).join(''));
    return asAttachment(reply, 'deletions.list', 'text/plain; charset=utf-8').send(lines);
  });

  // A report that was ended halfway would leave its temporary folder behind.
  server.get<ReportRequest>('/api/jobs/:job/reports/:run', REPORT, async ({ params }) => {
    const scope: ReportScope = params.run === 'full' ? { isFull: true } : { isFull: false, runNumber: params.run };
    return readReportSummary(resultOf(await useCases.run('report', await jobIdOf(monitor, params.job), scope)));
  });
  server.get<ReportRequest>('/api/jobs/:job/reports/:run/*', REPORT, async ({ params }, reply) => {
    const file = params['*'];
    const path = await findReportFile(home, await latestRunOf(monitor, params.job), params.run, file);
    if (path === undefined) throw new HttpError(404, 'the report has no such file, or has not been written');
    return asAttachment(reply, basename(file), REPORT_FILE_TYPES[file] ?? 'text/csv').send(createReadStream(path));
  });
}

function asAttachment(reply: FastifyReply, name: string, type: string): FastifyReply {
  return reply.type(type).header('content-disposition', `attachment; filename="${name}"`);
}
