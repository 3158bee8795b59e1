// Running other people's programs, and installing those that the lab needs.

import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeOf } from '../../src/model/ferry-error.ts';

const TOOLS = process.env.FERRY_LAB_TOOLS ?? join(homedir(), '.cache', 'ferry-lab');
const POM = fileURLToPath(new URL('pom.xml', import.meta.url));

/** Resolves with the program's standard output, and rejects unless it exits with 0. */
export function execute(
  program: string,
  parameters: readonly string[],
  environment: NodeJS.ProcessEnv = {},
): Promise<string> {
  return new Promise((resolve, reject) => {
    const options = { env: { ...process.env, ...environment }, maxBuffer: 2 ** 28 };
    const child = execFile(program, parameters, options, (error, output, errors) => {
      if (error === null) resolve(output);
      else if (codeOf(error) === 'ENOENT') reject(new Error(`${program} is not on the PATH; install it first`));
      else reject(new Error(`${program} ${parameters.join(' ')} failed:\n${(output + errors).slice(-3000)}`));
    });
    child.stdin?.end();
  });
}

/** The folder of Hadoop's jars, from Maven. */
export async function installHadoop(): Promise<string> {
  const jars = join(TOOLS, `hadoop-${createHash('sha256').update(readFileSync(POM)).digest('hex').slice(0, 8)}`);
  if (existsSync(jars)) return jars;
  console.error(`lab: fetching Hadoop into ${jars}`);
  const unfinished = `${jars}.unfinished`;
  rmSync(unfinished, { recursive: true, force: true });
  mkdirSync(unfinished, { recursive: true });
  const folders = [`-DoutputDirectory=${unfinished}`, `-DmarkersDirectory=${unfinished}`];
  await execute('mvn', ['--batch-mode', '--quiet', '--file', POM, 'dependency:copy-dependencies', ...folders]);
  renameSync(unfinished, jars);
  return jars;
}

/** The path of rclone: `$RCLONE`, or else conda-forge's build. */
export async function installRclone(): Promise<string> {
  const prefix = join(TOOLS, 'rclone');
  const rclone = process.env.RCLONE ?? join(prefix, 'bin', 'rclone');
  if (process.env.RCLONE === undefined && !existsSync(rclone)) {
    console.error(`lab: fetching rclone into ${prefix}; set RCLONE to use your own`);
    await execute('micromamba', ['create', '--yes', '--prefix', prefix, '--channel', 'conda-forge', 'rclone']);
  }
  return rclone;
}
