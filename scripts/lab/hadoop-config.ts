import { join } from 'node:path';
import { LOOPBACK } from './loopback.ts';

export type Settings = Readonly<Record<string, string | number | boolean>>;

export interface NameNodePorts {
  readonly rpc: number;
  readonly http: number;
}

const NAME_SERVICE = 'lab';

/**
 * Returns the settings that all processes of a cluster share. Two NameNodes share their edit log through a folder, so
 * no JournalNodes are needed.
 */
export function clusterSettings(directory: string, nameNodes: readonly NameNodePorts[], dataNodes: number): Settings {
  const ids = nameNodes.map((_, index) => `nn${index}`);
  const addresses = nameNodes.flatMap(({ rpc, http }, index) => {
    const suffix = nameNodes.length > 1 ? `.${NAME_SERVICE}.${ids[index]}` : '';
    return [
      [`dfs.namenode.rpc-address${suffix}`, `${LOOPBACK}:${rpc}`],
      [`dfs.namenode.http-address${suffix}`, `${LOOPBACK}:${http}`],
    ];
  });
  const failover = {
    'fs.defaultFS': `hdfs://${NAME_SERVICE}`,
    'dfs.nameservices': NAME_SERVICE,
    'dfs.ha.namenode.id': '${lab.node}',
    [`dfs.ha.namenodes.${NAME_SERVICE}`]: ids.join(','),
    'dfs.namenode.shared.edits.dir': `file://${join(directory, 'edits')}`,
    [`dfs.client.failover.proxy.provider.${NAME_SERVICE}`]:
      'org.apache.hadoop.hdfs.server.namenode.ha.ConfiguredFailoverProxyProvider',
  };
  return {
    'fs.defaultFS': `hdfs://${LOOPBACK}:${nameNodes[0]?.rpc}`,
    ...Object.fromEntries(addresses),
    ...(nameNodes.length > 1 ? failover : {}),
    'hadoop.tmp.dir': `${directory}/\${lab.node}`,
    'hadoop.security.key.provider.path': `jceks://file${join(directory, 'keys.jceks')}`,
    'dfs.replication': dataNodes,
    'dfs.datanode.hostname': LOOPBACK,
    'dfs.datanode.address': `${LOOPBACK}:0`,
    'dfs.datanode.http.address': `${LOOPBACK}:0`,
    'dfs.datanode.ipc.address': `${LOOPBACK}:0`,
    'dfs.namenode.safemode.extension': 0,
    'dfs.namenode.fs-limits.min-block-size': 0,
    'dfs.heartbeat.interval': '1s',
    // By default, a writer sleeps 400 ms whenever it closes a file before its block is reported.
    'dfs.client.block.write.locateFollowingBlock.initial.delay.ms': 5,
    'dfs.client.block.write.locateFollowingBlock.retries': 12,
  };
}

export function siteXml(settings: Settings): string {
  const properties = Object.entries(settings).map(([name, value]) => {
    return `  <property><name>${name}</name><value><![CDATA[${value}]]></value></property>\n`;
  });
  return `<configuration>\n${properties.join('')}</configuration>\n`;
}

export const LOG4J_PROPERTIES = `
log4j.rootLogger=WARN,console
log4j.appender.console=org.apache.log4j.ConsoleAppender
log4j.appender.console.target=System.err
log4j.appender.console.layout=org.apache.log4j.SimpleLayout
`;
