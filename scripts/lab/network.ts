// Simulates several hosts on one machine. Each host has its own network, host name, processes, mounts and sshd, and
// all share the disk. The bridge between them is in a namespace too, so no packet can leave the machine.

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

/** This subnet is reserved for documentation, so no real host uses it. */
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

  /**
   * Creates a namespace and runs `script` in it. The namespace lasts as long as this process keeps the standard input
   * of the namespace's shell open.
   */
  static async start(address: string, unshareFlags: readonly string[], script: string): Promise<Namespace> {
    const args = [...unshareFlags, '--fork', '--kill-child', 'sh', '-ec', `${script}; echo up; read -r _`];
    const child = spawn('unshare', args);
    const errors = text(child.stderr);
    const hasEnded = await Promise.race([once(child.stdout, 'data').then(() => false), errors.then(() => true)]);
    if (hasEnded) throw new Error(`cannot make a namespace: ${await errors}`);
    return new Namespace(address, child, Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, 'utf8')));
  }

  /** The prefix that makes a command run inside this namespace. */
  get enter(): string[] {
    return ['nsenter', '--target', String(this.pid), '--all'];
  }

  shell(script: string): Promise<string> {
    return execute('nsenter', [...this.enter.slice(1), 'sh', '-ec', script]);
  }

  /** Kills the namespace with every process in it, as a power cut would. */
  async kill(): Promise<void> {
    if (this.#child.exitCode !== null || this.#child.signalCode !== null) return;
    process.kill(this.pid, 'SIGKILL');
    await once(this.#child, 'exit');
  }
}

export class Network {
  readonly hosts: Namespace[] = [];
  readonly password = randomBytes(12).toString('hex');
  /** The namespace of the bridge. A server that all hosts must reach runs here. */
  readonly hub: Namespace;
  readonly #files: Server;

  private constructor(hub: Namespace, files: Server) {
    this.hub = hub;
    this.#files = files;
  }

  /** Starts one host for each name. `root` logs in to each host with `password`, or with the key in `keyFile`. */
  static async start(names: readonly string[]): Promise<Network> {
    // The bridge gets a fixed MAC address. Otherwise its address changes as ports join, and the first hosts keep
    // sending to the old one.
    const bridge = `ip link add hub address 02:00:00:00:00:01 type bridge; ip address add ${SUBNET}.1/24 dev hub; ip link set hub up; ip link set lo up`;
    const network = new Network(await Namespace.start(`${SUBNET}.1`, ['--net'], bridge), await Server.prepare());
    await network.#createCredentials();
    for (const name of names) await network.#addHost(name);
    return network;
  }

  get keyFile(): string {
    return join(this.#files.directory, 'user');
  }

  /** Disconnects a host from the bridge. Its packets are dropped, and neither side is told. */
  cut(host: Namespace): Promise<string> {
    return this.hub.shell(`ip link set port${this.hosts.indexOf(host)} nomaster`);
  }

  /** Connects a host again after `cut`. */
  mend(host: Namespace): Promise<string> {
    return this.hub.shell(`ip link set port${this.hosts.indexOf(host)} master hub`);
  }

  async stop(): Promise<void> {
    for (const each of [...this.hosts, this.hub]) await each.kill();
    await this.#files.stop();
  }

  async #createCredentials(): Promise<void> {
    for (const key of ['host', 'user'])
      await execute('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', join(this.#files.directory, key)]);
    const hash = (await execute('openssl', ['passwd', '-6', this.password])).trim();
    const home = this.#files.directory;
    this.#files.write('passwd', [`root:x:0:0::${home}:/bin/sh`, `sshd:*:${GUEST_ID}:${GUEST_ID}::/:/bin/false`]);
    this.#files.write('shadow', [`root:${hash}:19000::::::`]);
    this.#files.write('sshd.conf', [
      `HostKey ${home}/host`,
      `AuthorizedKeysFile ${home}/user.pub`,
      'PidFile none',
      'PermitRootLogin yes',
      'StrictModes no',
      'UsePAM no',
    ]);
    mkdirSync('/run/sshd', { recursive: true });
  }

  async #addHost(name: string): Promise<void> {
    const port = `port${this.hosts.length}`;
    const files = this.#files.directory;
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
