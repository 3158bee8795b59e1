import type { HdfsLocation } from '../../../model/location.ts';
import { storeError, type Operation } from '../../net/errors.ts';
import { Kerberos } from '../../net/kerberos.ts';
import { DataNodes } from './data-node/data-nodes.ts';
import { TransferSecurity } from './data-node/transfer-security.ts';
import { ErasureCode } from './erasure-code.ts';
import { Kms } from './kms.ts';
import type { ErasureCoding } from './messages.ts';
import { defaultsFetcherFor, type DefaultsFetcher } from './name-node/cluster-defaults.ts';
import { NameNode } from './name-node/name-node.ts';

/** One thread's clients for the servers of one cluster. None of them connects before it is used. */
export class Cluster {
  readonly location: HdfsLocation;
  readonly nameNode: NameNode;
  readonly defaults: DefaultsFetcher;
  readonly dataNodes: DataNodes;
  readonly kms: Kms;

  /** `side` is how the keys of this cluster begin, for use in messages. */
  constructor(location: HdfsLocation, side: string) {
    const kerberos = new Kerberos(location.credentials ?? {}, side);
    const nameNode = new NameNode(location, kerberos);
    const defaults = defaultsFetcherFor(nameNode);
    this.location = location;
    this.nameNode = nameNode;
    this.defaults = defaults;
    this.dataNodes = new DataNodes(location, new TransferSecurity(nameNode, defaults, location.hadoop));
    this.kms = new Kms({ location, nameNode, defaults, kerberos });
  }

  close(): void {
    this.nameNode.close();
    this.dataNodes.close();
    this.kms.close();
  }
}

/** Returns undefined for a file that is replicated. */
export function erasureCodeOf(coding: ErasureCoding | null, operation: Operation): ErasureCode | undefined {
  if (coding === null) return undefined;
  const code = ErasureCode.of(coding);
  if (code !== undefined) return code;
  throw storeError(
    'unsupported',
    `ferry does not know its erasure coding policy (id ${coding.id}); use webhdfs://`,
    operation,
  );
}
