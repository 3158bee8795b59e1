// Real NFS and SMB on a machine whose kernel may have neither: User-Mode Linux runs one that has both, as a process.
// The guest has no network but its own loopback.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { shellQuote } from '../../src/app/fleet/ssh.ts';
import { MIB } from '../../src/model/units.ts';
import { execute } from './programs.ts';

const GUEST_SCRIPT = fileURLToPath(new URL('nas-guest.sh', import.meta.url));
const DISKS = ['scratch', 'served', 'squashed'];

export interface GuestResult {
  /** Undefined if the guest died before its command ended. */
  readonly code: number | undefined;
  readonly output: string;
}

/** Boots a guest, runs a command there from this folder, and powers it off. */
export async function runInNasGuest(words: readonly string[], signal: AbortSignal): Promise<GuestResult> {
  const folder = mkdtempSync(join(tmpdir(), 'ferry-nas-'));
  try {
    const script = join(folder, 'command.sh');
    const variables = `PATH=$PATH:${shellQuote(process.env.PATH ?? '')} CI=${shellQuote(process.env.CI ?? '')} NO_COLOR=1`;
    // Through a pipe, the command does not take the guest's console for a terminal.
    writeFileSync(
      script,
      `set -o pipefail; cd ${shellQuote(process.cwd())} && ${variables} ${words.map(shellQuote).join(' ')} | cat\n`,
    );
    const disks = await Promise.all(DISKS.map((name) => makeDisk(join(folder, name))));
    const output = await boot(
      [...disks.map((disk, at) => `ubd${at}=${disk}`), `uml_dir=${folder}`, `FERRY_NAS_SCRIPT=${script}`],
      signal,
    );
    const code = /the guest's command exited with (\d+)/.exec(output)?.[1];
    return { code: code === undefined ? undefined : Number(code), output };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

async function makeDisk(path: string): Promise<string> {
  writeFileSync(path, '');
  truncateSync(path, 1024 * MIB);
  await execute('mkfs.ext4', ['-q', path]);
  return path;
}

/** Resolves with all that the guest wrote to its console. */
async function boot(parameters: readonly string[], signal: AbortSignal): Promise<string> {
  const root = ['root=/dev/root', 'rootfstype=hostfs', 'rootflags=/', 'ro', `init=${GUEST_SCRIPT}`];
  const guest = spawn('linux.uml', ['mem=1500M', ...root, 'con=null', 'con0=null,fd:1', 'quiet', ...parameters], {
    // Its memory is a file in this folder.
    env: { ...process.env, TMPDIR: '/dev/shm' },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  // Each process of the guest is one of the host too.
  const kill = (): void => void process.kill(-guest.pid!, 'SIGKILL');
  signal.addEventListener('abort', kill);
  let output = '';
  for (const stream of [guest.stdout, guest.stderr]) stream.setEncoding('utf8').on('data', (text) => (output += text));
  await once(guest, 'close').finally(() => signal.removeEventListener('abort', kill));
  return output.replaceAll('\r', '');
}
