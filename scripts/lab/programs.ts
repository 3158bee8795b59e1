// Runs external programs, and installs those that the lab needs.

import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { codeOf } from '../../src/model/ferry-error.ts';

const TOOLS = process.env.FERRY_LAB_TOOLS ?? join(homedir(), '.cache', 'ferry-lab');
const POM = fileURLToPath(new URL('pom.xml', import.meta.url));

/**
 * These variables start Node without extra CA certificates. Loopback needs none, and with any, each Node process takes
 * twice as long to start.
 */
export const PLAIN_NODE = { NODE_EXTRA_CA_CERTS: undefined };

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

/** Runs `install` on the folder `name` in the tools cache, unless that was done before. Resolves with its path. */
async function installOnce(name: string, install: (folder: string) => Promise<unknown>): Promise<string> {
  const folder = join(TOOLS, name);
  if (existsSync(`${folder}.done`)) return folder;
  console.error(`lab: fetching ${name} into ${TOOLS}`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(TOOLS, { recursive: true });
  await install(folder);
  writeFileSync(`${folder}.done`, '');
  return folder;
}

/** The releases that `pom.xml` has a profile for. Those from before 2020 need Java 8. */
const HADOOP_VERSIONS = { '3.5.0': 'current', '3.4.2': 'current', '3.1.2': 'old', '2.7.3': 'old' } as const;
export type HadoopVersion = keyof typeof HADOOP_VERSIONS;

export interface HadoopRelease {
  readonly jars: string;
  readonly java: string;
}

/** Fetches the jars of one release of Hadoop with Maven, and a Java that runs them. */
export async function installHadoop(version: HadoopVersion): Promise<HadoopRelease> {
  const pomHash = createHash('sha256').update(readFileSync(POM)).digest('hex').slice(0, 8);
  const jars = await installOnce(`hadoop-${version}-${pomHash}`, (folder) => {
    const folders = [`-DoutputDirectory=${folder}`, `-DmarkersDirectory=${folder}`];
    const options = ['--batch-mode', '--quiet', '--file', POM, '--activate-profiles', version];
    return execute('mvn', [...options, 'dependency:copy-dependencies', ...folders]);
  });
  if (HADOOP_VERSIONS[version] === 'current') return { jars, java: 'java' };
  return { jars, java: process.env.JAVA8 ?? join(await installCondaPackage('java-8', 'openjdk=8'), 'bin/java') };
}

function installCondaPackage(name: string, specification: string): Promise<string> {
  return installOnce(name, (prefix) =>
    execute('micromamba', ['create', '--yes', '--prefix', prefix, '--channel', 'conda-forge', specification]),
  );
}

const CONDA_PACKAGES = { rclone: 'rclone', s5cmd: 's5cmd', minio: 'minio-server', garage: 'garage', weed: 'seaweedfs' };

/**
 * Resolves with the program's path. An environment variable such as `$RCLONE` may give it. Otherwise conda-forge's
 * build is installed.
 */
export async function installFromConda(program: keyof typeof CONDA_PACKAGES): Promise<string> {
  const name = CONDA_PACKAGES[program];
  return process.env[program.toUpperCase()] ?? join(await installCondaPackage(name, name), 'bin', program);
}

/** Installs the last release of Azurite that runs on Node 20, and resolves with the path of its blob server. */
export async function installAzurite(): Promise<string> {
  const install = (prefix: string): Promise<string> =>
    execute('npm', ['install', '--prefix', prefix, '--ignore-scripts', '--no-audit', 'azurite@3.35.0']);
  return join(await installOnce('azurite-3.35.0', install), 'node_modules/.bin/azurite-blob');
}

/** Unpacks Debian packages, and resolves with their root folder. Installing an FTP server would remove vsftpd. */
function unpackDebian(name: string, packages: readonly string[]): Promise<string> {
  const unpack = 'mkdir "$0" && cd "$0" && apt-get download "$@" && for each in *.deb; do dpkg -x "$each" .; done';
  return installOnce(name, (root) => execute('sh', ['-c', unpack, root, ...packages]));
}

export function installPureFtpd(): Promise<string> {
  return unpackDebian('pure-ftpd', ['pure-ftpd', 'pure-ftpd-common']);
}

export function installProftpd(): Promise<string> {
  const libraries = ['libhiredis0.14', 'libmemcached11', 'libmemcachedutil2', 'libhashkit2', 'libpcre2-posix3'];
  return unpackDebian('proftpd', ['proftpd-core', ...libraries]);
}

/** Installs Alibaba's own SDK for OSS, and resolves with the path of a Python that can import it. */
export async function installOssSdk(): Promise<string> {
  const install = async (root: string): Promise<void> => {
    await execute('python3', ['-m', 'venv', root]);
    await execute(join(root, 'bin/pip'), ['install', '--quiet', 'oss2==2.19.1']);
  };
  return join(await installOnce('oss2', install), 'bin/python');
}

export async function installAll(): Promise<void> {
  // Neither Maven nor micromamba can safely run twice at once.
  const installInTurn = async (): Promise<void> => {
    for (const version of Object.keys(HADOOP_VERSIONS)) await installHadoop(version as HadoopVersion);
    for (const program of ['minio', 'rclone', 'garage', 'weed'] as const) await installFromConda(program);
  };
  await Promise.all([installInTurn(), installAzurite(), installPureFtpd(), installProftpd(), installOssSdk()]);
}
