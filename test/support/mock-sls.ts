// A mock of Alibaba's Simple Log Service, with the few calls that ferry makes. It checks each signature itself.

import { createHash, createHmac } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import protobuf from 'protobufjs';
import { onTestFinished } from 'vitest';

const LogGroup = protobuf
  .parse(
    `syntax = "proto2";
     message Pair { required string key = 1; required string value = 2; }
     message Log { required uint32 time = 1; repeated Pair pairs = 2; }
     message LogGroup { repeated Log logs = 1; }`,
  )
  .root.lookupType('LogGroup');

export async function startMockSls(keyId, secret) {
  const service = { projects: {}, indexes: {}, isDown: false, refusals: 0, endpoint: '' };
  const answer = ({ method, url, headers }, body) => {
    const signed = Object.keys(headers)
      .filter((name) => /^x-(log|acs)-/.test(name))
      .sort();
    const md5 = createHash('md5').update(body).digest('hex').toUpperCase();
    const path = url.replace(/\?$/, '');
    const lines = [
      method,
      md5,
      headers['content-type'],
      headers.date,
      ...signed.map((name) => `${name}:${headers[name]}`),
      path,
    ];
    const signature = createHmac('sha1', secret).update(lines.join('\n')).digest('base64');
    if (headers.authorization !== `LOG ${keyId}:${signature}`) return [401, 'SignatureNotMatch'];
    if (path === '/') return void (service.projects[JSON.parse(body).projectName] ??= {});
    const project = service.projects[headers.host.split('.')[0]];
    if (project === undefined) return [404, 'ProjectNotExist'];
    if (path === '/logstores') return void (project[JSON.parse(body).logstoreName] ??= []);
    const store = project[path.split('/')[2]];
    if (store === undefined) return [404, 'LogStoreNotExist'];
    if (path.endsWith('/index'))
      return void (service.indexes[path.split('/')[2]] = { ...JSON.parse(body), earlierLogs: store.length });
    for (const { pairs } of LogGroup.decode(body).logs)
      store.push(Object.fromEntries(pairs.map(({ key, value }) => [key, value])));
  };
  const server = createServer(async (request, reply) => {
    const body = await buffer(request);
    if (service.isDown) {
      service.refusals += 1;
      return void reply.writeHead(503).end();
    }
    const [status, errorCode] = answer(request, body) ?? [];
    if (status === undefined) reply.end();
    else
      reply
        .writeHead(status, { 'content-type': 'application/json' })
        .end(JSON.stringify({ errorCode, errorMessage: errorCode }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close());
  service.endpoint = `http://127.0.0.1:${server.address().port}`;
  return service;
}
