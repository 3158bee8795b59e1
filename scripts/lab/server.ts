import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, closeSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePorts, LOOPBACK, until } from './loopback.ts';
import { execute } from './programs.ts';

/** A server on a free port of loopback, with a scratch folder. */
export class Server {
  readonly port: number;
  readonly directory: string;
  /** The keys of a job file that name this server, without the prefix `src` or `dest`. */
  keys: Record<string, string> = {};
  isUp = (): Promise<boolean> => {
    const socket = connect(this.port, LOOPBACK);
    return once(socket, 'connect').then(
      () => Boolean(socket.destroy()),
      () => false,
    );
  };
  #command: [program: string, parameters: readonly string[], environment: NodeJS.ProcessEnv] | undefined;
  #child: ChildProcess | undefined;
  /** Kills the server together with the child processes that serve its connections. */
  readonly #killGroup = (): void => {
    if (this.isRunning) process.kill(-this.#child!.pid!, 'SIGKILL');
  };

  private constructor(port: number, directory: string) {
    this.port = port;
    this.directory = directory;
  }

  static async prepare(parent = tmpdir()): Promise<Server> {
    const directory = mkdtempSync(join(parent, 'ferry-server-'));
    chmodSync(directory, 0o755);
    return new Server((await freePorts(1))[0]!, directory);
  }

  get address(): string {
    return `${LOOPBACK}:${this.port}`;
  }

  get isRunning(): boolean {
    return this.#child?.exitCode === null && this.#child.signalCode === null;
  }

  get log(): string {
    return readFileSync(join(this.directory, 'log'), 'utf8');
  }

  /** Writes a file in the server's scratch folder, and returns its path. */
  write(name: string, lines: readonly string[]): string {
    writeFileSync(join(this.directory, name), `${lines.join('\n')}\n`, { mode: 0o600 });
    return join(this.directory, name);
  }

  /** Creates a PEM file with a key and a self-signed certificate for loopback, and resolves with its path. */
  async certify(): Promise<string> {
    const path = join(this.directory, 'tls.pem');
    const subject = ['-subj', '/CN=lab', '-addext', `subjectAltName=IP:${LOOPBACK}`];
    const pem = await execute('openssl', ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-keyout', '-', ...subject]);
    writeFileSync(path, pem);
    return path;
  }

  launch(program: string, parameters: readonly string[], environment: NodeJS.ProcessEnv = {}): Promise<this> {
    this.#command = [program, parameters, environment];
    return this.restart();
  }

  /** Runs the command that was given to `launch`, and resolves once the server is up. */
  async restart(): Promise<this> {
    const [program, parameters, environment] = this.#command!;
    const log = openSync(join(this.directory, 'log'), 'a');
    const child = spawn(program, parameters, {
      env: { ...process.env, ...environment },
      stdio: ['ignore', log, log],
      detached: true,
    });
    closeSync(log);
    await once(child, 'spawn');
    this.#child = child;
    process.on('exit', this.#killGroup);
    await until(program, async () => {
      if (child.exitCode !== null) throw new Error(`${program} has ended:\n${this.log.slice(-3000)}`);
      return this.isUp();
    });
    return this;
  }

  signal(name: NodeJS.Signals): void {
    this.#child?.kill(name);
  }

  async kill(): Promise<void> {
    process.off('exit', this.#killGroup);
    const ended = this.isRunning && once(this.#child!, 'exit');
    this.#killGroup();
    this.#child = undefined;
    await ended;
  }

  async stop(): Promise<void> {
    await this.kill();
    rmSync(this.directory, { recursive: true, force: true });
  }
}
