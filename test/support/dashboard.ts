import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { freePorts } from '../../scripts/lab/loopback.ts';
import { until } from './site.ts';

export const TOKEN = 'the-token-of-the-dashboard';

/** Starts a site's daemons with the dashboard on. `ask` gives the token, if there is one, unless told other headers. */
export async function dashboardOf(site, keys = { httpToken: TOKEN }) {
  const [port] = await freePorts(1);
  const url = `http://127.0.0.1:${port}/`;
  const configure = (more = {}) => site.system({ httpListen: port, ...keys, ...more });
  configure();
  const ask = async (line, body, given = keys.httpToken ? { authorization: `Bearer ${TOKEN}` } : {}) => {
    const [method, path] = line.split(' ');
    const headers = { ...given, ...(body && { 'content-type': 'application/json' }) };
    const sent = request({ host: '127.0.0.1', port, method, path, headers, agent: false }).end(JSON.stringify(body));
    const [reply] = await once(sent, 'response');
    sent.on('error', () => {});
    const said = await text(reply);
    const isJson = reply.headers['content-type']?.includes('json');
    return { status: reply.statusCode, headers: reply.headers, body: isJson ? JSON.parse(said) : said };
  };
  const said = await site.must('start');
  await until('the dashboard', () => ask('GET /healthz').catch(() => false));
  return { url, port, ask, configure, said };
}
