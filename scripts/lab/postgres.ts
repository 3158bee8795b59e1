import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { chownSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { LOOPBACK, until } from './loopback.ts';
import { execute } from './programs.ts';
import { GUEST_ID } from './servers.ts';
import { Server } from './server.ts';

const VERSIONS = '/usr/lib/postgresql';
/** It refuses to run as root. */
const AS_GUEST =
  process.getuid?.() === 0 ? ['setpriv', `--reuid=${GUEST_ID}`, `--regid=${GUEST_ID}`, '--clear-groups'] : ['env'];

/** All that it takes to use a running server, from any process. */
export interface PostgresAccess {
  readonly host: string;
  readonly port: number;
  readonly password: string;
  /** Its socket's folder, which is within reach from any network namespace. */
  readonly directory: string;
}

export interface PostgresOptions {
  readonly parent?: string;
  readonly settings?: readonly string[];
  /** The command that enters another network namespace, and the address to listen on there. */
  readonly within?: { readonly enter: readonly string[]; readonly address: string };
}

function programOf(name: string): string {
  return join(VERSIONS, readdirSync(VERSIONS).sort().at(-1)!, 'bin', name);
}

export async function startPostgres({ parent, settings = [], within }: PostgresOptions = {}): Promise<
  [Server, PostgresAccess]
> {
  const server = await Server.prepare(parent);
  const { directory, port } = server;
  const access = { host: within?.address ?? LOOPBACK, port, password: randomBytes(12).toString('hex'), directory };
  const [data, passwordFile] = [join(directory, 'data'), server.write('password', [access.password])];
  if (process.getuid?.() === 0) for (const path of [directory, passwordFile]) chownSync(path, GUEST_ID, GUEST_ID);
  const making = ['-D', data, '-U', 'ferry', '--pwfile', passwordFile, '-E', 'UTF8', '--no-locale', '--no-sync'];
  await execute('env', ['-C', '/', ...AS_GUEST, programOf('initdb'), ...making, '--auth-local=trust']);
  const logins = server.write('logins', ['local all all trust', 'host all all all scram-sha-256']);
  if (process.getuid?.() === 0) chownSync(logins, GUEST_ID, GUEST_ID);
  const all = [
    `listen_addresses=${access.host}`,
    `port=${port}`,
    `unix_socket_directories=${directory}`,
    `hba_file=${logins}`,
    ...settings,
  ];
  server.isUp = () =>
    execute(programOf('pg_isready'), ['-h', directory, '-p', String(port), '-U', 'ferry']).then(Boolean, () => false);
  // Without a fork, signals reach the server itself.
  const command = [...(within ? [...within.enter, '--no-fork'] : []), ...AS_GUEST, programOf('postgres'), '-D', data];
  await server.launch('env', ['-C', '/', ...command, ...all.flatMap((setting) => ['-c', setting])]);
  return [server, access];
}

/** Ends it as a crash would, and resolves once none of its processes is left. Each has a process group of its own. */
export async function crashPostgres(server: Server): Promise<void> {
  server.signal('SIGQUIT');
  await until('PostgreSQL to end', () => !server.isRunning);
}

/** Runs statements, and returns the rows of the last as text. */
export function psql({ directory, port }: PostgresAccess, database: string, statements: string): string {
  const words = ['-h', directory, '-p', String(port), '-U', 'ferry', '-d', database, '-XAtq', '-c', statements];
  return execFileSync(programOf('psql'), words, { encoding: 'utf8', maxBuffer: 2 ** 28 }).trim();
}

/** Makes an empty database. `localUrl` reaches it through the socket. */
export function newDatabase(access: PostgresAccess): { name: string; url: string; localUrl: string } {
  const name = `ledger_${randomBytes(6).toString('hex')}`;
  psql(access, 'postgres', `create database ${name}`);
  const url = `postgres://ferry:${access.password}@${access.host}:${access.port}/${name}`;
  return { name, url, localUrl: `${url}?host=${access.directory}` };
}

/** Resolves with the statements that make the database again. */
export async function dumpDatabase({ directory, port }: PostgresAccess, database: string): Promise<string> {
  const words = ['-h', directory, '-p', String(port), '-U', 'ferry', '--inserts', '--no-owner', database];
  // Lines that start with a backslash are commands of psql, which not every version of it knows.
  return (await execute(programOf('pg_dump'), words)).replace(/^\\.*\n/gm, '');
}

export function restoreDatabase({ directory, port }: PostgresAccess, database: string, dumpPath: string): void {
  const words = ['-h', directory, '-p', String(port), '-U', 'ferry', '-Xq', '-v', 'ON_ERROR_STOP=1', '-f', dumpPath];
  execFileSync(programOf('psql'), [...words, database]);
}
