// Starts the console, and finds and kills the daemons of a home.

import { spawn } from 'node:child_process';
import fs from 'node:fs';
import { join } from 'node:path';
import { inject } from 'vitest';
import { until } from '../../scripts/lab/loopback.ts';
import { PLAIN_NODE } from '../../scripts/lab/programs.ts';
import { Processes } from '../../src/ledger/sqlite/processes.ts';
import { isAlive } from '../../src/system/process-identity.ts';

/**
 * Under root, this command prefix drops the capability to read any file, so that permissions work as for any other
 * user.
 */
export const UNPRIVILEGED = process.getuid() === 0 ? ['setpriv', '--bounding-set=-dac_override,-dac_read_search'] : [];

/**
 * Runs the console, and resolves with its exit code and output. The promise also has the `child` process, and
 * `outputSoFar()`, which returns the standard output up to now. `launcher` is a command prefix for the console.
 */
export function runConsole(args, { home, cwd, launcher = UNPRIVILEGED, environment = {} }) {
  const [program, ...leadingArgs] = [...launcher, process.execPath, join(inject('build'), 'console.js')];
  const env = { ...process.env, ...PLAIN_NODE, FERRY_HOME: home, ...environment };
  const child = spawn(program, [...leadingArgs, ...args], { cwd, env, stdio: ['ignore', 'pipe', 'pipe'] });
  const output = { out: '', err: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.out += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.err += text));
  const ended = new Promise((resolve) => child.on('close', (code) => resolve({ code, ...output })));
  return Object.assign(ended, { child, outputSoFar: () => output.out });
}

export function livingDaemons(ledgerDirectory, roles) {
  fs.mkdirSync(ledgerDirectory, { recursive: true });
  const processes = Processes.open(ledgerDirectory);
  const living = processes.living().filter(({ role }) => roles.includes(role));
  processes.close();
  return living;
}

export async function killDaemons(ledgerDirectory, roles) {
  const daemons = livingDaemons(ledgerDirectory, roles);
  for (const { pid } of daemons) process.kill(pid, 'SIGKILL');
  await until('the daemons to die', () => !daemons.some(isAlive));
}
