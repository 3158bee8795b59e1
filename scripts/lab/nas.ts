// Runs real NFS and SMB on a machine whose kernel may support neither. User-Mode Linux runs a kernel that supports
// both, as an ordinary process. This guest has no network except its own loopback.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { shellWord } from '../../src/model/command-line.ts';
import { MIB } from '../../src/model/units.ts';
import { execute } from './programs.ts';

const GUEST_SCRIPT = fileURLToPath(new URL('nas-guest.sh', import.meta.url));
const DISKS = ['scratch', 'served', 'squashed'];

export interface GuestResult {
  /** The command's exit code, or undefined if the guest died before the command ended. */
  readonly code: number | undefined;
  readonly output: string;
}

/** Boots a guest, runs a command there in the current directory, and powers the guest off. */
export async function runInNasGuest(command: readonly string[], signal: AbortSignal): Promise<GuestResult> {
  const folder = mkdtempSync(join(tmpdir(), 'ferry-nas-'));
  try {
    const script = join(folder, 'command.sh');
    const variables = `PATH=$PATH:${shellWord(process.env.PATH ?? '')} CI=${shellWord(process.env.CI ?? '')} NO_COLOR=1`;
    // The output goes through `cat`, so that the command does not treat the guest's console as a terminal.
    writeFileSync(
      script,
      `set -o pipefail; cd ${shellWord(process.cwd())} && ${variables} ${command.map(shellWord).join(' ')} | cat\n`,
    );
    const disks = await Promise.all(DISKS.map((name) => makeDisk(join(folder, name))));
    const output = await boot(
      [...disks.map((disk, index) => `ubd${index}=${disk}`), `uml_dir=${folder}`, `FERRY_NAS_SCRIPT=${script}`],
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

/** Boots the guest, and resolves with its console output once it has ended. */
async function boot(parameters: readonly string[], signal: AbortSignal): Promise<string> {
  const root = ['root=/dev/root', 'rootfstype=hostfs', 'rootflags=/', 'ro', `init=${GUEST_SCRIPT}`];
  const guest = spawn('linux.uml', ['mem=1500M', ...root, 'con=null', 'con0=null,fd:1', 'quiet', ...parameters], {
    // User-Mode Linux keeps the guest's memory in a file in `TMPDIR`.
    env: { ...process.env, TMPDIR: '/dev/shm' },
    stdio: ['ignore', 'pipe', 'pipe'],
    detached: true,
  });
  // Kill the whole process group, because each process of the guest is also a process of the host.
  const kill = (): void => void process.kill(-guest.pid!, 'SIGKILL');
  signal.addEventListener('abort', kill);
  let output = '';
  for (const stream of [guest.stdout, guest.stderr]) {
    stream.setEncoding('utf8').on('data', (text) => {
      output += text;
    });
  }
  await once(guest, 'close').finally(() => signal.removeEventListener('abort', kill));
  return output.replaceAll('\r', '');
}
