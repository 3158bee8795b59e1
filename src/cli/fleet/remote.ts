// ferry on another host: this machine's own Node, build and packages, so that the far side needs only sh and tar.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';
import { Properties } from 'properties-file/parser';
import { archiveArguments } from '../../app/fleet/archive.ts';
import type { Home } from '../../config/home.ts';
import type { Host } from '../../config/hosts.ts';
import { readSettingsText } from '../../config/read-text.ts';
import { systemFilePath } from '../../config/system-file.ts';
import { FerryError } from '../../model/ferry-error.ts';
import { BUILD, PACKAGE_ROOT } from '../../process/programs.ts';
import { commandLine } from '../output.ts';
import { quoted, runOn } from './ssh.ts';

/** A daemon that still runs an older one starts its children from there. */
const KEPT_PROGRAMS = 3;
/** Keys that speak of this machine alone, or are written anew. */
const OWN_KEYS = /^(workingDir|ledger\w+|(worker|slave)(User|UserName|Password)|privateKeyFile|sshPort)$/i;
/** Keys that only the tracker reads, and that hold or may hold a secret. */
const TRACKER_KEYS = /^(http(Listen|Token)|sls\w+|notifyCommand)$/i;

/** Below a host's home. */
function programFolder(): string {
  return `programs/${readFileSync(join(BUILD, 'id'), 'utf8')}-${process.version}`;
}

const launcherOf = (program: string): string => `#!/bin/sh
FERRY_HOME=$(dirname "$0") FERRY_COMMAND="sh $0"
export FERRY_HOME FERRY_COMMAND
exec "$FERRY_HOME/${program}/${basename(process.execPath)}" "$FERRY_HOME/${program}/${relative(PACKAGE_ROOT, BUILD)}/console.js" "$@"
`;

/** Resolves with what the host's own `deploy` says of it. Safe to repeat, also while its daemons run. */
export async function deployOn(home: Home, host: Host): Promise<string> {
  const inHome = (script: string, input?: Parameters<typeof runOn>[3]): Promise<string> =>
    runOn(home, host, `set -e; mkdir -p ${quoted(host.home)}/conf; cd ${quoted(host.home)}; ${script}`, input);
  const program = programFolder();
  const write = (path: string): string => `(umask 077; cat >${path}.new; mv ${path}.new ${path})`;
  const lacks = await inHome(
    `${write('conf/sys.properties')}; test -d ${program} || echo lacks`,
    await settingsFor(home, host),
  );
  if (lacks.includes('lacks')) {
    const tar = spawn('tar', ['-c', '-f', '-', ...archiveArguments(PACKAGE_ROOT, BUILD)], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    const unpack = 'rm -rf unfinished; mkdir -p unfinished programs; tar -x -o -f - -C unfinished';
    const [[code]] = await Promise.all([once(tar, 'exit'), inHome(unpack, tar.stdout)]);
    if (code !== 0) throw new FerryError('refused', `tar could not pack ${PACKAGE_ROOT}`);
  }
  const place = `test -d ${program} || mv unfinished ${program}; touch ${program}`;
  const prune = `ls -dt programs/* | tail -n +${KEPT_PROGRAMS + 1} | xargs rm -rf`;
  return inHome(`${place}; ${prune}; ${write('console.sh')}; sh "$PWD/console.sh" deploy`, launcherOf(program));
}

export function startOn(home: Home, host: Host): Promise<string> {
  const lacking = `echo ${quoted(`it does not have this build of ferry; run ${commandLine('deploy')}`)} >&2; exit 1`;
  const start = `sh ${quoted(host.home)}/console.sh start ${host.isMaster ? '' : 'worker'}`;
  return runOn(home, host, `test -d ${quoted(host.home)}/${programFolder()} || { ${lacking}; }; ${start}`);
}

export function stopOn(home: Home, host: Host): Promise<string> {
  const path = `${quoted(host.home)}/console.sh`;
  return runOn(home, host, `if test -f ${path}; then sh ${path} stop; else echo 'ferry is not installed'; fi`);
}

async function settingsFor(home: Home, { isMaster }: Host): Promise<string> {
  const { url, secret = '' } = home.ledgerLocation;
  const nodes = new Properties((await readSettingsText(systemFilePath(home.directory))) ?? '').getProperties();
  const isSent = (key: string): boolean => !OWN_KEYS.test(key) && (isMaster || !TRACKER_KEYS.test(key));
  return [
    '# Written by deploy, which overwrites it.',
    ...nodes.filter(({ key }) => isSent(key.trim())).flatMap(({ rawLines }) => rawLines),
    '',
    `ledgerUrl=${url}`,
    `ledgerSecret=${secret.replaceAll('\\', '\\\\')}\n`,
  ].join('\n');
}
