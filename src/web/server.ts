// The dashboard's HTTP server.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fastify, type FastifyError } from 'fastify';
import { credential } from '../config/values.ts';
import type { Daemon } from '../daemons/daemon.ts';
import { usageError } from '../model/ferry-error.ts';
import type { Address } from '../model/location.ts';
import { missingRoles } from '../model/member.ts';
import { formatBytes, MIB } from '../model/units.ts';
import { metricsOf, METRICS_TYPE } from '../output/metrics.ts';
import { BUILD } from '../process/programs.ts';
import { addApi } from './api.ts';
import { guard } from './guard.ts';
import { StatusReader } from './status-reader.ts';
import { Throughput } from './throughput.ts';

const MAX_BODY_BYTES = MIB;
const REQUEST_TIMEOUT_MS = 30_000;
const PAGE = {
  '/': ['index.html', 'text/html; charset=utf-8'],
  '/page.js': ['page.js', 'text/javascript; charset=utf-8'],
  '/page.css': ['page.css', 'text/css; charset=utf-8'],
  '/icon.svg': ['icon.svg', 'image/svg+xml'],
} as const;
const HEADERS = {
  'content-security-policy': "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-store',
};

export interface Dashboard {
  close(): Promise<void>;
}

export async function serveDashboard(daemon: Daemon, address: Address, typedToken?: string): Promise<Dashboard> {
  const token = typedToken && credential(process.env, typedToken);
  if (token !== undefined && !/^[!-~]+$/.test(token)) throw usageError('httpToken must be ASCII, with no blank');
  const [reader, throughput] = [new StatusReader(daemon), new Throughput(daemon)];
  const app = fastify({
    bodyLimit: MAX_BODY_BYTES,
    requestTimeout: REQUEST_TIMEOUT_MS,
    forceCloseConnections: true,
    routerOptions: { maxParamLength: 256 },
    ajv: { customOptions: { removeAdditional: false } },
  });
  app.addHook('onRequest', async (_request, reply) => void reply.headers(HEADERS));
  app.setNotFoundHandler((_request, reply) => reply.code(404).send({ errors: ['there is no such route'] }));
  app.setErrorHandler<FastifyError>(({ statusCode = 500, message }, _request, reply) => {
    const said = statusCode === 413 ? `the request is over ${formatBytes(MAX_BODY_BYTES)}, the limit` : message;
    return reply.code(statusCode).send({ errors: [said] });
  });

  for (const [path, [name, type]] of Object.entries(PAGE)) {
    const content = readFileSync(join(BUILD, name));
    app.get(path, (_request, reply) => reply.type(type).send(content));
  }
  app.get('/healthz', async (_request, reply) => {
    const missing = missingRoles(await daemon.ledger.members.all());
    return reply.code(missing.length === 0 ? 200 : 503).send({ healthy: missing.length === 0, missing });
  });
  await app.register(async (guarded) => {
    guarded.addHook('onRequest', async (request) => guard(request, token));
    guarded.get('/metrics', async (_request, reply) =>
      reply.type(METRICS_TYPE).send(await metricsOf(await reader.read())),
    );
    addApi(guarded, { daemon, reader, throughput, isReadOnly: token === undefined });
  });

  await app.listen(address);
  throughput.start();
  return {
    close() {
      throughput.stop();
      return app.close();
    },
  };
}
