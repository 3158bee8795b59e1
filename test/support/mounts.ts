import { execFileSync, spawn } from 'node:child_process';
import fs from 'node:fs';
import { onTestFinished } from 'vitest';
import { until } from './site.ts';
import { MIB, scratchDirectory } from './trees.ts';

export const mount = (...args) => execFileSync('mount', args);
export const unmount = (path) => execFileSync('umount', ['--lazy', path]);

export function mountTmpfs(path, size) {
  fs.mkdirSync(path, { recursive: true });
  mount('-t', 'tmpfs', '-o', `size=${size}`, 'tmpfs', path);
  onTestFinished(() => unmount(path));
}

/**
 * Mounts a folder over itself through FUSE. Resolves with the FUSE process. Sending it SIGSTOP makes the mount hang.
 */
export function mountFuse(path) {
  return serveFuse(path, 'bindfs', ['-f', '-o', 'nonempty', path, path]);
}

/** Runs a program that mounts something at `path`, until the test ends. */
export async function serveFuse(path, program, args, env = process.env) {
  fs.mkdirSync(path, { recursive: true });
  const { dev } = fs.statSync(path);
  const server = spawn(program, args, { env, stdio: 'inherit' });
  onTestFinished(() => {
    server.kill('SIGKILL');
    unmount(path);
  });
  await until('the mount', () => fs.statSync(path).dev !== dev);
  return server;
}

/** A file system that a test may mount and unmount several times. It is unmounted when the test ends. */
export class Mountable {
  #args;
  #mountPoint;

  /** `args` are the arguments of `mount`, without the mount point. */
  constructor(args) {
    this.#args = args;
  }

  mountAt(path) {
    fs.mkdirSync(path, { recursive: true });
    mount(...this.#args, path);
    this.#mountPoint = path;
    onTestFinished(() => this.unmount());
    return this;
  }

  unmount() {
    if (this.#mountPoint !== undefined) unmount(this.#mountPoint);
    this.#mountPoint = undefined;
  }
}

/** A loop device with a new, empty file system. */
export class Disk extends Mountable {
  constructor(type = 'ext4') {
    const image = `${scratchDirectory()}/image`;
    fs.writeFileSync(image, '');
    fs.truncateSync(image, (type === 'xfs' ? 300 : 32) * MIB);
    execFileSync(`mkfs.${type}`, ['-q', image]);
    super(['-o', 'loop', image]);
  }
}
