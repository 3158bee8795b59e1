import { once } from 'node:events';
import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { afterAll, beforeAll } from 'vitest';
import { Hadoop, HDFS_USER } from '../../scripts/lab/hadoop.ts';
import { MIB } from './trees.ts';

/** Pages and blocks are small, so that a few small files are enough to fill several of them. */
export const PAGE_ENTRIES = 10;
export const BLOCK_BYTES = MIB;

/** A Hadoop cluster that all tests of a file share. `hadoop` is set once the tests begin. */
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

  /** Uploads a local folder with Hadoop's own client, and resolves with its path in HDFS. */
  async put(folder, ...options) {
    const path = `/data-${(this.#folders += 1)}`;
    await this.shell(...options, '-put', '-d', '-t', '4', folder, path);
    return path;
  }

  /** Returns the keys of a job that reads this path over Hadoop's RPC protocol. */
  keys(srcPrefix) {
    return { srcType: 'hdfs', srcDomain: this.hadoop.domain, srcAccessKey: HDFS_USER, srcPrefix };
  }

  /** The keys that reach the cluster over WebHDFS, without `src` or `dest` in front. */
  get webKeys() {
    return { Type: 'hdfs', Domain: this.hadoop.webDomain, AccessKey: HDFS_USER };
  }

  /**
   * Calls the first NameNode's REST interface, which needs no JVM. It avoids `fetch`, which refuses the 100 Continue
   * that a DataNode sends without being asked.
   */
  async rest(method, path, query, body) {
    const url = `http://127.0.0.1:${this.hadoop.nameNodes[0].http}/webhdfs/v1${path}?user.name=${HDFS_USER}&${query}`;
    const send = async (to, content) => (await once(request(to, { method }).end(content), 'response'))[0];
    let reply = await send(url);
    if (reply.statusCode === 307) {
      // Keep the original path, because Hadoop normalises the path in its redirect to Unicode NFC.
      const { origin, search } = new URL(reply.resume().headers.location);
      reply = await send(`${origin}/webhdfs/v1${path}${search}`, body);
    }
    const bytes = await buffer(reply);
    const text = bytes.toString();
    if (reply.statusCode >= 300) throw new Error(`${method} ${url}: ${text}`);
    return query.includes('op=OPEN') ? bytes : text && JSON.parse(text);
  }
}
