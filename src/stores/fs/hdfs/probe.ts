// A job's first contact with a source in HDFS.

import { FerryError } from '../../../model/ferry-error.ts';
import type { HdfsLocation } from '../../../model/location.ts';
import { ROOT } from '../../../model/relative-path.ts';
import type { ProbeResult } from '../../contract/store.ts';
import { KerberosError } from '../../net/kerberos.ts';
import { FolderOperations } from '../operation.ts';
import { EditStream } from './edit-stream.ts';
import { HdfsFileSystem } from './hdfs-file-system.ts';

const ROUTER_WARNING =
  'srcDomain is a Router, which by default leaves names out of a listing while one of its clusters is down; ' +
  'set dfs.federation.router.client.allow-partial-listing=false on the Router, or read from the NameNodes';

/** Lists the start of the job's folder. An error then also names the key that is probably wrong. */
export async function probeHdfs(location: HdfsLocation, signal: AbortSignal): Promise<ProbeResult> {
  const fileSystem = new HdfsFileSystem(location, 'src');
  const edits = new EditStream(location);
  try {
    await fileSystem.list(new FolderOperations(location.prefix).on('list', ROOT), undefined, signal).next();
    return { profile: {}, warnings: (await edits.isRouter(signal)) ? [ROUTER_WARNING] : [] };
  } catch (error) {
    if (!(error instanceof FerryError) || error instanceof KerberosError) throw error;
    throw new FerryError(error.kind, error.message + remedyFor(error), { cause: error });
  } finally {
    fileSystem.close();
    edits.close();
  }
}

function remedyFor(error: FerryError): string {
  if (error.kind === 'denied') return '; srcAccessKey names the user to read as, or with Kerberos srcPrincipal';
  if (error.kind !== 'unavailable') return '';
  // An error with a cause comes from a NameNode that has answered, and has said itself what is wrong.
  if (error.cause !== undefined) return '';
  return "; srcDomain takes each NameNode's RPC port, as in fs.defaultFS, or with srcHadoopConfDir a name service";
}
