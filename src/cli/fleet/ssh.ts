// The system's own ssh, so that an operator's agent, keys and ~/.ssh/config all apply.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Home } from '../../config/home.ts';
import type { Host } from '../../config/hosts.ts';
import { credential } from '../../config/values.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import { forEach, print, printWarnings, type ExitCode } from '../output.ts';

const OPTIONS = [
  ...['StrictHostKeyChecking=accept-new', 'NumberOfPasswordPrompts=1'],
  ...['ConnectTimeout=10', 'ServerAliveInterval=5', 'ServerAliveCountMax=3'],
];

export function quoted(word: string): string {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** Runs a shell script on a host, and resolves with what it printed. */
export async function runOn(home: Home, host: Host, script: string, input: Readable | string = ''): Promise<string> {
  const { workerUserName, workerPassword, privateKeyFile, sshPort } = home.system.settings;
  const password = workerPassword && credential(process.env, workerPassword);
  const knownHosts = `UserKnownHostsFile=${JSON.stringify(join(home.workingDirectory, 'known_hosts').replaceAll('%', '%%'))} ~/.ssh/known_hosts`;
  const words = [
    ...[...OPTIONS, knownHosts, `BatchMode=${password ? 'no' : 'yes'}`].flatMap((option) => ['-o', option]),
    ...(workerUserName ? ['-l', workerUserName] : []),
    ...(privateKeyFile ? ['-i', resolve(home.directory, privateKeyFile)] : []),
    ...(sshPort ? ['-p', String(sshPort)] : []),
  ];
  const env = { ...process.env, ...(password && askingFor(home, password)) };
  const child = spawn('ssh', [...words, '-T', '--', host.name, `sh -c ${quoted(script)}`], { env });
  // A script that ends early closes its input, and says why itself.
  pipeline(typeof input === 'string' ? Readable.from([input]) : input, child.stdin).catch(() => {});
  const [[code], output, errors] = await Promise.all([
    once(child, 'close'),
    text(child.stdout),
    text(child.stderr),
  ]).catch((error: unknown) => Promise.reject(new FerryError('refused', `cannot run ssh: ${messageOf(error)}`)));
  const said = linesOf(errors).map((line) => line.replace(/^(Warning|Error): /, ''));
  if (code !== 0) throw new FerryError('refused', `${host.name}: ${said.join('; ') || `ssh ended with ${code}`}`);
  printWarnings(...said.map((line) => `${host.name}: ${line}`));
  return output;
}

/** Acts on all the other hosts at once, and then tells in their order what each printed, or why it failed. */
export async function onOtherHosts(hosts: readonly Host[], act: (host: Host) => Promise<string>): Promise<ExitCode> {
  const others = hosts.filter((host) => !host.isLocal);
  const results = await Promise.allSettled(others.map(act));
  return forEach([...results.entries()], async ([at, result]) => {
    if (result.status === 'rejected') throw result.reason;
    print(...linesOf(result.value).map((line) => `${others[at]?.name}: ${line}`));
  });
}

function linesOf(output: string): string[] {
  return output.split(/[\r\n]+/).filter(Boolean);
}

/** The password travels in the environment, which other users cannot see. */
function askingFor(home: Home, password: string): NodeJS.ProcessEnv {
  const path = join(home.ledgerDirectory, 'askpass');
  mkdirSync(home.ledgerDirectory, { recursive: true });
  writeFileSync(path, '#!/bin/sh\nprintenv FERRY_SSH_PASSWORD\n', { mode: 0o700 });
  return { SSH_ASKPASS: path, SSH_ASKPASS_REQUIRE: 'force', DISPLAY: ':', FERRY_SSH_PASSWORD: password };
}
