// Several hosts on one machine. Each has its own network, name, processes, mounts and sshd, and all share the disk.
// Their switch is a namespace too, so no packet can leave.

import { spawn, type ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { until } from './loopback.ts';
import { execute } from './programs.ts';
import { GUEST_ID } from './servers.ts';
import { Server } from './server.ts';

/** Reserved for documentation. */
const SUBNET = '192.0.2';

class Namespace {
  readonly address: string;
  readonly pid: number;
  readonly #child: ChildProcess;

  private constructor(address: string, child: ChildProcess, pid: number) {
    this.address = address;
    this.#child = child;
    this.pid = pid;
  }

  /** It lasts as long as this process keeps its input open. */
  static async start(address: string, kinds: readonly string[], script: string): Promise<Namespace> {
    const words = [...kinds, '--fork', '--kill-child', 'sh', '-ec', `${script}; echo up; read -r _`];
    const child = spawn('unshare', words);
    const errors = text(child.stderr);
    const hasEnded = await Promise.race([once(child.stdout, 'data').then(() => false), errors.then(() => true)]);
    if (hasEnded) throw new Error(`cannot make a namespace: ${await errors}`);
    return new Namespace(address, child, Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8')));
  }

  /** Put before a command, it runs that there. */
  get enter(): string[] {
    return ['nsenter', '--target', String(this.pid), '--all'];
  }

  shell(script: string): Promise<string> {
    return execute('nsenter', [...this.enter.slice(1), 'sh', '-ec', script]);
  }

  /** With every process in it, as a power cut would. */
  async kill(): Promise<void> {
    if (this.#child.exitCode !== null || this.#child.signalCode !== null) return;
    process.kill(this.pid, 'SIGKILL');
    await once(this.#child, 'exit');
  }
}

export class Network {
  readonly hosts: Namespace[] = [];
  readonly password = randomBytes(12).toString('hex');
  /** For a server that all hosts are to reach. */
  readonly hub: Namespace;
  readonly #files: Server;

  private constructor(hub: Namespace, files: Server) {
    this.hub = hub;
    this.#files = files;
  }

  /** `root` logs in to each host with `password`, or with the key in `keyFile`. */
  static async start(names: readonly string[]): Promise<Network> {
    // Left alone, a bridge changes its address as ports join, and the first hosts go on sending to the old one.
    const bridge = `ip link add hub address 02:00:00:00:00:01 type bridge; ip address add ${SUBNET}.1/24 dev hub; ip link set hub up; ip link set lo up`;
    const network = new Network(await Namespace.start(`${SUBNET}.1`, ['--net'], bridge), await Server.prepare());
    await network.#makeLogins();
    for (const name of names) await network.#add(name);
    return network;
  }

  get keyFile(): string {
    return join(this.#files.directory, 'user');
  }

  /** Without a word to either side. */
  cut(host: Namespace): Promise<string> {
    return this.hub.shell(`ip link set port${this.hosts.indexOf(host)} nomaster`);
  }

  mend(host: Namespace): Promise<string> {
    return this.hub.shell(`ip link set port${this.hosts.indexOf(host)} master hub`);
  }

  async stop(): Promise<void> {
    for (const each of [...this.hosts, this.hub]) await each.kill();
    await this.#files.stop();
  }

  async #makeLogins(): Promise<void> {
    for (const key of ['host', 'user'])
      await execute('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(this.#files.directory, key)]);
    const hash = (await execute('openssl', ['passwd', '-6', this.password])).trim();
    const home = this.#files.directory;
    this.#files.write('passwd', [`root:x:0:0::${home}:/bin/sh`, `sshd:*:${GUEST_ID}:${GUEST_ID}::/:/bin/false`]);
    this.#files.write('shadow', [`root:${hash}:19000::::::`]);
    this.#files.write('sshd.conf', [
      ...[`HostKey ${home}/host`, `AuthorizedKeysFile ${home}/user.pub`, 'PidFile none'],
      ...['PermitRootLogin yes', 'StrictModes no', 'UsePAM no'],
    ]);
    mkdirSync('/run/sshd', { recursive: true });
  }

  async #add(name: string): Promise<void> {
    const [port, files] = [`port${this.hosts.length}`, this.#files.directory];
    const host = await Namespace.start(
      `${SUBNET}.${this.hosts.length + 11}`,
      ['--net', '--uts', '--pid', '--mount-proc'],
      `hostname ${name}; mount --bind ${files}/passwd /etc/passwd; mount --bind ${files}/shadow /etc/shadow`,
    );
    this.hosts.push(host);
    await this.hub.shell(
      `ip link add ${port} type veth peer name wire netns ${host.pid}; ip link set ${port} master hub up`,
    );
    await host.shell(`ip address add ${host.address}/24 dev wire; ip link set wire up; ip link set lo up
      /usr/sbin/sshd -f ${files}/sshd.conf`);
    await until(`the sshd of ${name}`, () =>
      this.hub.shell(`ssh-keyscan -T 1 -t ed25519 ${host.address}`).then(Boolean, () => false),
    );
  }
}
