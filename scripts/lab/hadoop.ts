import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, existsSync, mkdirSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { clusterSettings, LOG4J_PROPERTIES, siteXml, type NameNodePorts, type Settings } from './hadoop-config.ts';
import { freePorts, LOOPBACK, until } from './loopback.ts';
import { execute, installHadoop } from './programs.ts';

export const HDFS_USER = 'hdfs';
const ENVIRONMENT = { LC_ALL: 'C.UTF-8', HADOOP_USER_NAME: HDFS_USER };
const NAME_NODE = 'hdfs.server.namenode.NameNode';
const QUICK_START_FLAGS = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'];

export interface ClusterOptions {
  readonly nameNodes?: 1 | 2;
  readonly dataNodes?: number;
  readonly settings?: Settings;
  /** If true, a KDC is started too, and the NameNode requires Kerberos tickets. Such a cluster has no DataNode. */
  readonly kerberos?: boolean;
  /** The names of the keys to create for encryption zones. */
  readonly keys?: readonly string[];
  /** The folder in which the cluster's scratch folder is made. */
  readonly parent?: string;
  /** If true, the JVMs are tuned for speed, as a benchmark needs, and not for a quick start. */
  readonly isTimed?: boolean;
}

/**
 * A real HDFS cluster on loopback, with free ports and a scratch folder. Its nodes are called `nn0`, `nn1`, `dn0` and
 * so on.
 */
export class Hadoop {
  readonly directory: string;
  readonly nameNodes: readonly NameNodePorts[];
  readonly #jars: string;
  readonly #flags: readonly string[];
  readonly #processes = new Map<string, ChildProcess>();
  readonly #killAll = (): void => this.#processes.forEach((child) => child.kill('SIGKILL'));

  private constructor(
    directory: string,
    nameNodes: readonly NameNodePorts[],
    jars: string,
    { isTimed }: ClusterOptions,
  ) {
    this.directory = directory;
    this.nameNodes = nameNodes;
    this.#jars = jars;
    this.#flags = isTimed ? [] : QUICK_START_FLAGS;
    process.on('exit', this.#killAll);
  }

  static async start(options: ClusterOptions = {}): Promise<Hadoop> {
    const jars = await installHadoop();
    const ports = await freePorts(4);
    const nameNodes = Array.from({ length: options.nameNodes ?? 1 }, (_, index) => ({
      rpc: ports[index]!,
      http: ports[index + 2]!,
    }));
    const cluster = new Hadoop(
      mkdtempSync(join(options.parent ?? tmpdir(), 'ferry-hadoop-')),
      nameNodes,
      jars,
      options,
    );
    try {
      await cluster.#startNodes(options);
      return cluster;
    } catch (error) {
      await cluster.stop();
      throw error;
    }
  }

  /** The value of `srcDomain` that names this cluster. */
  get domain(): string {
    return `hdfs://${this.nameNodes.map(({ rpc }) => `${LOOPBACK}:${rpc}`).join(',')}`;
  }

  get webDomain(): string {
    return `webhdfs://${this.nameNodes.map(({ http }) => `${LOOPBACK}:${http}`).join(',')}`;
  }

  /** Runs a class of the package `org.apache.hadoop`, such as `fs.FsShell`, and resolves with its output. */
  tool(className: string, ...parameters: string[]): Promise<string> {
    return execute('java', this.#java('client', className, parameters), ENVIRONMENT);
  }

  /** Starts a node for the first time, or again after it was killed. */
  startNode(node: string): void {
    this.#spawn(node, node.startsWith('nn') ? NAME_NODE : 'hdfs.server.datanode.DataNode');
  }

  async killNode(node: string): Promise<void> {
    const child = this.#processes.get(node);
    this.#processes.delete(node);
    if (child?.kill('SIGKILL')) await once(child, 'exit');
  }

  async makeActive(node: string): Promise<void> {
    await this.tool('hdfs.tools.DFSHAAdmin', '-transitionToActive', '--forceactive', node);
  }

  async makeStandby(node: string): Promise<void> {
    await this.tool('hdfs.tools.DFSHAAdmin', '-transitionToStandby', node);
  }

  /** Waits until a NameNode has left safe mode, and knows at least `dataNodes` live DataNodes. */
  async awaitNameNode(index: number, dataNodes: number): Promise<void> {
    const url = `http://${LOOPBACK}:${this.nameNodes[index]?.http}/jmx?qry=Hadoop:service=NameNode,name=`;
    const bean = async (name: string): Promise<Record<string, unknown> | undefined> =>
      ((await (await fetch(url + name)).json()) as { beans: Record<string, unknown>[] }).beans[0];
    const isReady = async (): Promise<boolean> => {
      const state = await bean('FSNamesystemState');
      const status = await bean('NameNodeStatus');
      const hasStorage = dataNodes === 0 || Number(state?.CapacityTotal) > 0;
      return (
        status !== undefined &&
        state?.FSState === 'Operational' &&
        Number(state.NumLiveDataNodes) >= dataNodes &&
        hasStorage
      );
    };
    await this.#waitFor(`nn${index}`, () => isReady().catch(() => false));
  }

  async stop(): Promise<void> {
    await Promise.all(Array.from(this.#processes.keys(), (node) => this.killNode(node)));
    process.off('exit', this.#killAll);
    rmSync(this.directory, { recursive: true, force: true });
  }

  async #startNodes({
    kerberos = false,
    dataNodes = kerberos ? 0 : 1,
    settings = {},
    keys = [],
  }: ClusterOptions): Promise<void> {
    for (const folder of ['conf', 'edits']) mkdirSync(join(this.directory, folder));
    writeFileSync(join(this.directory, 'conf', 'log4j.properties'), LOG4J_PROPERTIES);
    const security = kerberos ? await this.#startKdc() : {};
    const allSettings = {
      ...clusterSettings(this.directory, this.nameNodes, Math.max(1, dataNodes)),
      ...security,
      ...settings,
    };
    for (const file of ['core-site.xml', 'hdfs-site.xml'])
      writeFileSync(join(this.directory, 'conf', file), siteXml(allSettings));
    for (const key of keys) await this.tool('crypto.key.KeyShell', 'create', key);

    await execute('java', this.#java('nn0', NAME_NODE, ['-format', '-nonInteractive']), ENVIRONMENT);
    this.startNode('nn0');
    for (let index = 0; index < dataNodes; index += 1) this.startNode(`dn${index}`);
    await this.awaitNameNode(0, dataNodes);
    if (this.nameNodes.length === 1) return;
    await execute('java', this.#java('nn1', NAME_NODE, ['-bootstrapStandby', '-nonInteractive']), ENVIRONMENT);
    this.startNode('nn1');
    await this.awaitNameNode(1, dataNodes);
    await this.makeActive('nn0');
  }

  async #startKdc(): Promise<Settings> {
    const folder = join(this.directory, 'kdc');
    const keytab = join(this.directory, 'hdfs.keytab');
    const principal = `${HDFS_USER}/localhost`;
    mkdirSync(folder);
    writeFileSync(join(folder, 'kdc.properties'), `kdc.bind.address=${LOOPBACK}\n`);
    this.#spawn('kdc', 'minikdc.MiniKdc', [folder, join(folder, 'kdc.properties'), keytab, principal]);
    await this.#waitFor('kdc', async () => existsSync(keytab) && this.#logOf('kdc').includes('CTRL-C'));
    return {
      'hadoop.security.authentication': 'kerberos',
      'dfs.namenode.keytab.file': keytab,
      'dfs.namenode.kerberos.principal': `${principal}@EXAMPLE.COM`,
      'dfs.block.access.token.enable': true,
    };
  }

  async #waitFor(node: string, isReady: () => Promise<boolean>): Promise<void> {
    const check = (): Promise<boolean> => {
      for (const [name, child] of this.#processes) {
        if (child.exitCode !== null) throw new Error(`${name} has ended:\n${this.#logOf(name).slice(-3000)}`);
      }
      return isReady();
    };
    await until(`Hadoop's ${node}`, check, { everyMs: 200 });
  }

  #logOf(node: string): string {
    return readFileSync(join(this.directory, `${node}.log`), 'utf8');
  }

  #spawn(node: string, className: string, parameters: readonly string[] = []): void {
    const log = openSync(join(this.directory, `${node}.log`), 'a');
    const spawnOptions = { env: { ...process.env, ...ENVIRONMENT }, cwd: this.directory };
    this.#processes.set(
      node,
      spawn('java', this.#java(node, className, parameters), { ...spawnOptions, stdio: ['ignore', log, log] }),
    );
    closeSync(log);
  }

  #java(node: string, className: string, parameters: readonly string[]): string[] {
    return [
      ...this.#flags,
      '-Xmx1g',
      '-cp',
      `${join(this.directory, 'conf')}:${this.#jars}/*`,
      `-Dlab.node=${node}`,
      `-Djava.security.krb5.conf=${join(this.directory, 'kdc', 'krb5.conf')}`,
      `org.apache.hadoop.${className}`,
      ...parameters,
    ];
  }
}
