// Runs scripts on other hosts. It uses the system's ssh, so an operator's agent, keys and ~/.ssh/config all apply.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import type { Home } from '../../config/home.ts';
import type { Host } from '../../config/hosts.ts';
import { expandEnvironment } from '../../config/values.ts';
import { shellWord } from '../../model/command-line.ts';
import { FerryError, messageOf } from '../../model/ferry-error.ts';
import type { Context } from '../context.ts';

const SSH_OPTIONS = [
  'StrictHostKeyChecking=accept-new',
  'NumberOfPasswordPrompts=1',
  'ConnectTimeout=10',
  'ServerAliveInterval=5',
  'ServerAliveCountMax=3',
];

/** The lines that a host printed, or the error with which it failed. */
export type HostResult = { readonly host: string; readonly lines: readonly string[] } | { readonly error: unknown };

/** Runs a shell script on a host, and returns its standard output. Its standard error becomes warnings. */
export async function runOn(
  { home, environment, warn }: Context,
  host: Host,
  script: string,
  input: Readable | string = '',
): Promise<string> {
  const { workerPassword } = home.system.settings;
  const password = workerPassword && expandEnvironment(environment, workerPassword);
  const env = password ? { ...environment, ...askpassEnvironment(home, password) } : environment;
  const options = sshArguments(home, Boolean(password));
  const child = spawn('ssh', [...options, '-T', '--', host.name, `sh -c ${shellWord(script)}`], { env });
  // A write error means that the script ended early. The script's own error message says why.
  pipeline(typeof input === 'string' ? Readable.from([input]) : input, child.stdin).catch(() => {});
  const [[exitCode], output, errorOutput] = await Promise.all([
    once(child, 'close'),
    text(child.stdout),
    text(child.stderr),
  ]).catch((error: unknown) => {
    throw new FerryError('refused', `cannot run ssh: ${messageOf(error)}`);
  });
  const messages = linesOf(errorOutput).map((line) => line.replace(/^(Warning|Error): /, ''));
  if (exitCode !== 0)
    throw new FerryError('refused', `${host.name}: ${messages.join('; ') || `ssh ended with ${exitCode}`}`);
  for (const message of messages) warn(`${host.name}: ${message}`);
  return output;
}

/** Runs `action` for all hosts but this machine at the same time. The results are in the order of the hosts. */
export function onOtherHosts(hosts: readonly Host[], action: (host: Host) => Promise<string>): Promise<HostResult[]> {
  const resultOf = async (host: Host): Promise<HostResult> => {
    try {
      return { host: host.name, lines: linesOf(await action(host)) };
    } catch (error) {
      return { error };
    }
  };
  return Promise.all(hosts.filter((host) => !host.isLocal).map(resultOf));
}

function sshArguments(home: Home, hasPassword: boolean): string[] {
  const { workerUserName, privateKeyFile, sshPort } = home.system.settings;
  const knownHosts = JSON.stringify(join(home.workingDirectory, 'known_hosts').replaceAll('%', '%%'));
  const options = [
    ...SSH_OPTIONS,
    `UserKnownHostsFile=${knownHosts} ~/.ssh/known_hosts`,
    `BatchMode=${hasPassword ? 'no' : 'yes'}`,
  ];
  const result = options.flatMap((option) => ['-o', option]);
  if (workerUserName) result.push('-l', workerUserName);
  if (privateKeyFile) result.push('-i', resolve(home.directory, privateKeyFile));
  if (sshPort) result.push('-p', String(sshPort));
  return result;
}

function linesOf(output: string): string[] {
  return output.split(/[\r\n]+/).filter(Boolean);
}

/** Makes ssh read the password from its environment, which other users cannot see. */
function askpassEnvironment(home: Home, password: string): NodeJS.ProcessEnv {
  const path = join(home.ledgerDirectory, 'askpass');
  mkdirSync(home.ledgerDirectory, { recursive: true });
  writeFileSync(path, '#!/bin/sh\nprintenv FERRY_SSH_PASSWORD\n', { mode: 0o700 });
  return { SSH_ASKPASS: path, SSH_ASKPASS_REQUIRE: 'force', DISPLAY: ':', FERRY_SSH_PASSWORD: password };
}
