// Installs, starts and stops ferry on another host. The host gets this machine's Node, build and packages, so it needs
// only sh and tar.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import type { Readable } from 'node:stream';
import { Properties } from 'properties-file/parser';
import type { Home } from '../../config/home.ts';
import type { Host } from '../../config/hosts.ts';
import { readSettingsText } from '../../config/read-text.ts';
import { systemFilePath } from '../../config/system-file.ts';
import { commandLine, shellWord } from '../../model/command-line.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { BUILD, PACKAGE_ROOT } from '../../process/programs.ts';
import type { Context } from '../context.ts';
import { archiveArguments } from './archive.ts';
import { runOn } from './ssh.ts';

/** Older builds are kept, because a daemon that still runs one starts its child processes from it. */
const BUILDS_KEPT = 3;
/** These keys are not sent. They apply only to this machine, or `deploy` writes them itself. */
const LOCAL_KEYS = /^(workingDir|ledger\w+|(worker|slave)(User|UserName|Password)|privateKeyFile|sshPort)$/i;
/** These keys go only to the master's host. Only the tracker reads them, and they may hold a secret. */
const TRACKER_KEYS = /^(http(Listen|Token)|sls\w+|notifyCommand)$/i;

/** Returns the output of the host's own `deploy`. It is safe to repeat, also while the host's daemons run. */
export async function deployOn(context: Context, host: Host): Promise<string> {
  const hostHome = shellWord(host.home);
  const runInHome = (script: string, input: Readable | string): Promise<string> =>
    runOn(context, host, `set -e; mkdir -p ${hostHome}/conf; cd ${hostHome}; ${script}`, input);
  const build = buildFolder();

  const reply = await runInHome(
    `${writeInputTo('conf/sys.properties')}; test -d ${build} || echo lacks`,
    await systemFileFor(context.home, host),
  );
  if (reply.includes('lacks')) {
    const tar = spawn('tar', ['-c', '-f', '-', ...archiveArguments(PACKAGE_ROOT, BUILD)], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const unpack = 'rm -rf unfinished; mkdir -p unfinished programs; tar -x -o -f - -C unfinished';
    const [[exitCode]] = await Promise.all([once(tar, 'exit'), runInHome(unpack, tar.stdout)]);
    if (exitCode !== 0) throw new FerryError('refused', `tar could not pack ${PACKAGE_ROOT}`);
  }
  const install = `test -d ${build} || mv unfinished ${build}; touch ${build}`;
  const prune = `ls -dt programs/* | tail -n +${BUILDS_KEPT + 1} | xargs rm -rf`;
  const script = `${install}; ${prune}; ${writeInputTo('console.sh')}; sh "$PWD/console.sh" deploy`;
  return runInHome(script, launcherScript(build));
}

export function startOn(context: Context, host: Host): Promise<string> {
  const hostHome = shellWord(host.home);
  const message = `it does not have this build of ferry; run ${commandLine('deploy')}`;
  const requireBuild = `test -d ${hostHome}/${buildFolder()} || { echo ${shellWord(message)} >&2; exit 1; }`;
  return runOn(context, host, `${requireBuild}; sh ${hostHome}/console.sh start ${host.isMaster ? '' : 'worker'}`);
}

export function stopOn(context: Context, host: Host): Promise<string> {
  const path = `${shellWord(host.home)}/console.sh`;
  return runOn(context, host, `if test -f ${path}; then sh ${path} stop; else echo 'ferry is not installed'; fi`);
}

/** Returns where a host keeps this build, relative to its home. */
function buildFolder(): string {
  return `programs/${readFileSync(join(BUILD, 'id'), 'utf8')}-${process.version}`;
}

/** Returns the text of a host's `console.sh`. */
function launcherScript(build: string): string {
  return `#!/bin/sh
FERRY_HOME=$(dirname "$0") FERRY_COMMAND="sh $0"
export FERRY_HOME FERRY_COMMAND
exec "$FERRY_HOME/${build}/${basename(process.execPath)}" "$FERRY_HOME/${build}/${relative(PACKAGE_ROOT, BUILD)}/console.js" "$@"
`;
}

/** Returns a shell command that atomically replaces a file with standard input. Only its owner can read the file. */
function writeInputTo(path: string): string {
  return `(umask 077; cat >${path}.new; mv ${path}.new ${path})`;
}

/** Returns the text of a host's `sys.properties`. */
async function systemFileFor(home: Home, { isMaster }: Host): Promise<string> {
  const { url, secret = '' } = home.ledgerLocation;
  const properties = new Properties((await readSettingsText(systemFilePath(home.directory))) ?? '').getProperties();
  const isSent = (key: string): boolean => !LOCAL_KEYS.test(key) && (isMaster || !TRACKER_KEYS.test(key));
  return [
    '# Written by deploy, which overwrites it.',
    ...properties.filter(({ key }) => isSent(key.trim())).flatMap(({ rawLines }) => rawLines),
    '',
    `ledgerUrl=${url}`,
    `ledgerSecret=${secret.replaceAll('\\', '\\\\')}\n`,
  ].join('\n');
}
