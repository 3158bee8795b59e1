import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import fs from 'node:fs';
import { createServer } from 'node:https';
import { onTestFinished } from 'vitest';
import { scratchDirectory } from './trees.ts';

/** Starts a server on loopback that lasts until the test ends. Resolves with its port and its self-signed certificate. */
export async function httpsServer(onRequest) {
  const CaFile = `${scratchDirectory()}/tls.pem`;
  const request = 'req -x509 -newkey rsa:2048 -nodes -keyout - -subj /CN=lab -addext subjectAltName=IP:127.0.0.1';
  const pem = execFileSync('openssl', request.split(' '), { stdio: 'pipe' });
  fs.writeFileSync(CaFile, pem);
  const server = createServer({ key: pem, cert: pem }, onRequest);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { port: server.address().port, CaFile };
}
