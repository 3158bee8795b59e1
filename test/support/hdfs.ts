import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll } from 'vitest';
import { Hadoop, HDFS_USER } from '../../scripts/lab/hadoop.ts';
import { MIB } from './trees.ts';

/** Small, so that a few files are enough for several pages and blocks. */
export const PAGE_ENTRIES = 10;
export const BLOCK_BYTES = MIB;

/** One cluster for the tests of a file. `.hadoop` is there once they begin. */
export class TestCluster {
  hadoop;
  #folders = 0;

  constructor(plan = {}) {
    const settings = { 'dfs.ls.limit': PAGE_ENTRIES, 'dfs.blocksize': BLOCK_BYTES, ...plan.settings };
    beforeAll(async () => void (this.hadoop = await Hadoop.start({ ...plan, settings })));
    afterAll(() => this.hadoop?.stop());
  }

  shell(...args) {
    return this.hadoop.tool('fs.FsShell', ...args);
  }

  /** Loads a local folder with Hadoop's own client, and resolves with its new path. */
  async put(folder, ...options) {
    const path = `/data-${(this.#folders += 1)}`;
    await this.shell(...options, '-put', '-d', '-t', '4', folder, path);
    return path;
  }

  /** The keys of a job that reads this path. */
  keys(srcPrefix) {
    return { srcType: 'hdfs', srcDomain: this.hadoop.domain, srcAccessKey: HDFS_USER, srcPrefix };
  }

  /** The same over WebHDFS, less `src` or `dest`. */
  get webKeys() {
    return { Type: 'hdfs', Domain: this.hadoop.webDomain, AccessKey: HDFS_USER };
  }

  /** Calls the first NameNode's own REST interface, which needs no JVM. `fetch` refuses a DataNode's unasked 100 Continue. */
  async rest(method, path, query, body) {
    const url = `http://127.0.0.1:${this.hadoop.nameNodes[0].http}/webhdfs/v1${path}?user.name=${HDFS_USER}&${query}`;
    const send = async (to, content) => (await once(request(to, { method }).end(content), 'response'))[0];
    let reply = await send(url);
    if (reply.statusCode === 307) {
      // The redirect's own path is in NFC, whatever was asked for.
      const { origin, search } = new URL(reply.resume().headers.location);
      reply = await send(`${origin}/webhdfs/v1${path}${search}`, body);
    }
    const bytes = await buffer(reply);
    const text = bytes.toString();
    if (reply.statusCode >= 300) throw new Error(`${method} ${url}: ${text}`);
    return query.includes('op=OPEN') ? bytes : text && JSON.parse(text);
  }
}
