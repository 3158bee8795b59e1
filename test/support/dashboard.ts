import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { freePorts } from '../../scripts/lab/loopback.ts';
import { until } from './site.ts';

export const TOKEN = 'the-token-of-the-dashboard';

/**
 * Starts a site's daemons with the dashboard on. The returned `callApi` sends the token, if there is one, unless the
 * caller passes its own headers.
 */
export async function dashboardOf(site, keys = { httpToken: TOKEN }) {
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}/`;
  const configure = (more = {}) => site.setSystemKeys({ httpListen: port, ...keys, ...more });
  configure();
  const callApi = async (line, body, extraHeaders = keys.httpToken ? { authorization: `Bearer ${TOKEN}` } : {}) => {
    const [method, path] = line.split(' ');
    const headers = { ...extraHeaders, ...(body && { 'content-type': 'application/json' }) };
    const sent = request({ host: '127.0.0.1', port, method, path, headers, agent: false }).end(JSON.stringify(body));
    const [response] = await once(sent, 'response');
    sent.on('error', () => {});
    const content = await text(response);
    const isJson = response.headers['content-type']?.includes('json');
    return { status: response.statusCode, headers: response.headers, body: isJson ? JSON.parse(content) : content };
  };
  const startOutput = await site.must('start');
  await until('the dashboard', () => callApi('GET /healthz').catch(() => false));
  return { url, port, callApi, configure, startOutput };
}
