import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { buffer } from 'node:stream/consumers';

/**
 * Starts a proxy for a server on loopback. It keeps the Host header, so that signatures stay valid. `intercept(request,
 * pass)` may change the request's `{ method, url, headers, body }` before it calls `pass`, and the reply's `{ status,
 * headers, body }` afterwards. If it never calls `pass`, the proxy is a mock server.
 */
export async function httpProxy(port, intercept = (_request, pass) => pass()) {
  const requests = [];
  const server = createServer(async (incoming, response) => {
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      body: await buffer(incoming).catch(() => ''),
    };
    requests.push({ ...request, body: undefined });
    const pass = async () => {
      const { method, url, headers, body } = request;
      const [reply] = await once(
        forward({ host: '127.0.0.1', port, method, path: url.replace(/^http:..[^/]+/, ''), headers }).end(body),
        'response',
      );
      return { status: reply.statusCode, headers: reply.headers, body: await buffer(reply) };
    };
    let answer;
    try {
      answer = await intercept(request, pass);
    } catch (error) {
      // These two errors mean that the server behind the proxy has been stopped.
      if (!['ECONNRESET', 'ECONNREFUSED'].includes(error.code)) throw error;
      return void response.destroy();
    }
    const { status = 200, headers = {}, body = '' } = answer;
    if (request.method !== 'HEAD' && 'content-length' in headers) headers['content-length'] = Buffer.byteLength(body);
    response.writeHead(status, headers).end(body);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const stop = () => server.close().closeAllConnections();
  return { requests, stop, address: `127.0.0.1:${server.address().port}` };
}
