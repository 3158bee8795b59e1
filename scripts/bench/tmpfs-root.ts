import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

const SCRIPT = fileURLToPath(new URL('tmpfs-root.sh', import.meta.url));

export interface TmpfsRoot {
  /** The options with which `nsenter` runs a command under this root. */
  readonly nsenterOptions: readonly string[];
  stop(): Promise<unknown>;
}

/**
 * Starts a mount namespace in which `/` is a tmpfs, and every folder below it is this machine's own. ferry refuses a
 * pool on the device of `/`, so this lets a machine with one disk have a pool on that disk. The mounts go away with the
 * namespace's last process.
 */
export async function startTmpfsRoot(parent: string): Promise<TmpfsRoot> {
  const mountPoint = mkdtempSync(join(parent, 'root-'));
  const holder = spawn('unshare', ['--mount', '--propagation=slave', 'bash', SCRIPT, mountPoint], {
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const ended = once(holder, 'exit');
  await Promise.race([once(holder.stdout, 'data'), ended]);
  if (holder.exitCode !== null) throw new Error('cannot make a mount namespace whose root is a tmpfs');
  return {
    nsenterOptions: [`--target=${holder.pid}`, '--mount', '--root', '--wd'],
    stop: () => {
      holder.stdin.end();
      return ended;
    },
  };
}
