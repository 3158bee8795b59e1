// The HTTP server of the dashboard, the API and the metrics.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fastify, type FastifyError, type FastifyInstance } from 'fastify';
import { UseCaseRunner } from '../app/api/use-case-runner.ts';
import { StatusMonitor, type MonitorSource } from '../app/status/status-monitor.ts';
import { expandEnvironment } from '../config/values.ts';
import { usageError } from '../model/ferry-error.ts';
import type { Address } from '../model/location.ts';
import { formatBytes, MIB } from '../model/units.ts';
import { metricsOf, METRICS_TYPE } from '../output/metrics.ts';
import { statusJson } from '../output/status/status-json.ts';
import { BUILD } from '../process/programs.ts';
import { authorize } from './access.ts';
import { addCommandRoutes } from './routes/commands.ts';
import { addResultRoutes } from './routes/results.ts';
import { addStatusRoutes } from './routes/status.ts';
import { SampleLog } from './sample-log.ts';
import { Throughput } from './throughput.ts';
import { UseCaseReplies } from './use-case-replies.ts';

const MAX_BODY_BYTES = MIB;
const REQUEST_TIMEOUT_MS = 30_000;
const PAGE_FILES = [
  { path: '/', name: 'index.html', type: 'text/html; charset=utf-8' },
  { path: '/page.js', name: 'page.js', type: 'text/javascript; charset=utf-8' },
  { path: '/page.css', name: 'page.css', type: 'text/css; charset=utf-8' },
  { path: '/icon.svg', name: 'icon.svg', type: 'image/svg+xml' },
];
const RESPONSE_HEADERS = {
  'content-security-policy': "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

export interface Dashboard {
  close(): Promise<void>;
}

/** `tokenSetting` is the value of `httpToken`, which may name an environment variable. */
export async function serveDashboard(
  source: MonitorSource,
  address: Address,
  tokenSetting?: string,
): Promise<Dashboard> {
  const token = tokenSetting && expandEnvironment(process.env, tokenSetting);
  if (token !== undefined && !/^[!-~]+$/.test(token)) throw usageError('httpToken must be ASCII, with no blank');
  const monitor = new StatusMonitor(source);
  const throughput = new Throughput(monitor, new SampleLog(source.home.workingDirectory));
  const server = createServer();

  for (const { path, name, type } of PAGE_FILES) {
    const content = readFileSync(join(BUILD, name));
    server.get(path, (_request, reply) => reply.type(type).send(content));
  }
  server.get('/healthz', async (_request, reply) => {
    const missing = await monitor.missingRoles();
    return reply.code(missing.length === 0 ? 200 : 503).send({ healthy: missing.length === 0, missing });
  });
  await server.register(async (restricted) => {
    restricted.addHook('onRequest', async (request) => authorize(request, token));
    restricted.get('/metrics', async (_request, reply) => {
      const metrics = await metricsOf(statusJson(await monitor.status()));
      return reply.type(METRICS_TYPE).send(metrics);
    });
    const useCases = new UseCaseReplies(new UseCaseRunner(source.home.directory));
    const options = { home: source.home, monitor, throughput, useCases, isReadOnly: token === undefined };
    for (const addRoutes of [addStatusRoutes, addResultRoutes, addCommandRoutes])
      await restricted.register(async (group) => addRoutes(group, options));
  });

  await server.listen(address);
  throughput.start();
  return {
    close() {
      throughput.stop();
      return server.close();
    },
  };
}

/** Returns a server with no routes. It answers every error with `{"errors": [...]}`. */
function createServer(): FastifyInstance {
  const server = fastify({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 256 },
    ajv: { customOptions: { removeAdditional: false } },
  });
  server.addHook('onRequest', async (_request, reply) => {
    reply.headers(RESPONSE_HEADERS);
  });
  server.setNotFoundHandler((_request, reply) => reply.code(404).send({ errors: ['there is no such route'] }));
  server.setErrorHandler<FastifyError>(({ statusCode = 500, message }, _request, reply) => {
    const error = statusCode === 413 ? `the request is over ${formatBytes(MAX_BODY_BYTES)}, the limit` : message;
    return reply.code(statusCode).send({ errors: [error] });
  });
  return server;
}
