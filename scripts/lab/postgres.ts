import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { LOOPBACK, until } from './loopback.ts';
import { execute } from './programs.ts';
import { GUEST_ID } from './servers.ts';
import { Server } from './server.ts';

const VERSIONS_FOLDER = '/usr/lib/postgresql';
/** PostgreSQL refuses to run as root, so root runs it as `nobody` with this command prefix. */
const AS_UNPRIVILEGED_USER =
  process.getuid?.() === 0 ? ['setpriv', `--reuid=${GUEST_ID}`, `--regid=${GUEST_ID}`, '--clear-groups'] : ['env'];

/** Everything that any process needs to connect to a running server. */
export interface PostgresAccess {
  readonly host: string;
  readonly port: number;
  readonly password: string;
  /** The folder of the server's Unix socket, which can be reached from any network namespace. */
  readonly directory: string;
}

export interface PostgresOptions {
  readonly parent?: string;
  readonly settings?: readonly string[];
  /** The command that enters another network namespace, and the address to listen on there. */
  readonly within?: { readonly enter: readonly string[]; readonly address: string };
}

function programOf(name: string): string {
  return join(VERSIONS_FOLDER, readdirSync(VERSIONS_FOLDER).sort().at(-1)!, 'bin', name);
}

export async function startPostgres({ parent, settings = [], within }: PostgresOptions = {}): Promise<
  [Server, PostgresAccess]
> {
  const server = await Server.prepare(parent);
  const { directory, port } = server;
  const access = { host: within?.address ?? LOOPBACK, port, password: randomBytes(12).toString('hex'), directory };
  const data = join(directory, 'data');
  const passwordFile = server.write('password', [access.password]);
  if (process.getuid?.() === 0) for (const path of [directory, passwordFile]) chownSync(path, GUEST_ID, GUEST_ID);
  const initdbArgs = ['-D', data, '-U', 'ferry', '--pwfile', passwordFile, '-E', 'UTF8', '--no-locale', '--no-sync'];
  await execute('env', ['-C', '/', ...AS_UNPRIVILEGED_USER, programOf('initdb'), ...initdbArgs, '--auth-local=trust']);
  const hbaFile = server.write('logins', ['local all all trust', 'host all all all scram-sha-256']);
  if (process.getuid?.() === 0) chownSync(hbaFile, GUEST_ID, GUEST_ID);
  const allSettings = [
    `listen_addresses=${access.host}`,
    `port=${port}`,
    `unix_socket_directories=${directory}`,
    `hba_file=${hbaFile}`,
    ...settings,
  ];
  server.isUp = () =>
    execute(programOf('pg_isready'), ['-h', directory, '-p', String(port), '-U', 'ferry']).then(Boolean, () => false);
  // With `--no-fork`, the child process is PostgreSQL itself and not `nsenter`, so signals reach it.
  const command = [
    ...(within ? [...within.enter, '--no-fork'] : []),
    ...AS_UNPRIVILEGED_USER,
    programOf('postgres'),
    '-D',
    data,
  ];
  await server.launch('env', ['-C', '/', ...command, ...allSettings.flatMap((setting) => ['-c', setting])]);
  return [server, access];
}

/**
 * Ends PostgreSQL as a crash would, and resolves once none of its processes is left. Killing the process group would
 * not be enough, because each process has its own group.
 */
export async function crashPostgres(server: Server): Promise<void> {
  server.signal('SIGQUIT');
  await until('PostgreSQL to end', () => !server.isRunning);
}

/** Runs SQL statements, and returns the rows of the last one as text. */
export function psql({ directory, port }: PostgresAccess, database: string, statements: string): string {
  const args = ['-h', directory, '-p', String(port), '-U', 'ferry', '-d', database, '-XAtq', '-c', statements];
  return execFileSync(programOf('psql'), args, { encoding: 'utf8', maxBuffer: 2 ** 28 }).trim();
}

/** Makes an empty database. `localUrl` reaches it through the socket. */
export function newDatabase(access: PostgresAccess): { name: string; url: string; localUrl: string } {
  const name = `ledger_${randomBytes(6).toString('hex')}`;
  psql(access, 'postgres', `create database ${name}`);
  const url = `postgres://ferry:${access.password}@${access.host}:${access.port}/${name}`;
  return { name, url, localUrl: `${url}?host=${access.directory}` };
}

/** Resolves with the SQL statements that recreate the database. */
export async function dumpDatabase({ directory, port }: PostgresAccess, database: string): Promise<string> {
  const args = ['-h', directory, '-p', String(port), '-U', 'ferry', '--inserts', '--no-owner', database];
  // Lines that start with a backslash are removed. They are psql commands, which not every version of psql knows.
  return (await execute(programOf('pg_dump'), args)).replace(/^\\.*\n/gm, '');
}

export function restoreDatabase({ directory, port }: PostgresAccess, database: string, dumpPath: string): void {
  const args = ['-h', directory, '-p', String(port), '-U', 'ferry', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', dumpPath];
  execFileSync(programOf('psql'), [...args, database]);
}
