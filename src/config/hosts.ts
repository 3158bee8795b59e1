import { lookup } from 'node:dns/promises';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import type { Home } from './home.ts';
import { readSettingsText } from './read-text.ts';
import { throwIfErrors } from './values.ts';

/** A line of `conf/workers`. */
export interface Host {
  readonly name: string;
  /** The first runs the master and the tracker as well. */
  readonly isMaster: boolean;
  readonly isLocal: boolean;
  /** Its own home, which differs from every other's even where all of them mount this one. */
  readonly home: string;
}

/** None for an installation of one machine. */
export async function readHosts(home: Home): Promise<Host[]> {
  const path = join(home.directory, 'conf', 'workers');
  const text = ((await readSettingsText(path)) ?? '').normalize('NFKC');
  const lines = text.split(/\r\n?|\n/).map((line) =>
    line
      .replace(/#.*/s, '')
      .trim()
      .replace(/^["'“‘](.*)["'”’]$/, '$1'),
  );
  const names = [...new Set(lines.filter(Boolean).map((line) => line.toLowerCase()))];
  if (home.system.settings.ledgerUrl === undefined) {
    if (names.length <= 1) return [];
    throw usageError(
      `${path} names ${names.length} hosts, which need a ledger to share: make a database on a PostgreSQL server that all can ` +
        'reach, and set ledgerUrl=postgres://USER:PASSWORD@HOST/DATABASE in sys.properties; see docs/fleet.md',
    );
  }
  throwIfErrors(
    lines.flatMap((line, at) =>
      /^([\w:][\w.:-]*)?$/.test(line)
        ? []
        : `${path}:${at + 1}: a line holds one host name or address, and no user or port`,
    ),
  );
  return Promise.all(
    names.map(async (name, at) => ({
      name,
      isMaster: at === 0,
      isLocal: await isThisMachine(name),
      home: join(home.workingDirectory, 'hosts', name),
    })),
  );
}

async function isThisMachine(name: string): Promise<boolean> {
  if (name === hostname().toLowerCase()) return true;
  const own = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  // A name that does not resolve may yet be one that ssh knows.
  const found = await lookup(name, { all: true }).catch(() => []);
  return found.some(({ address }) => own.includes(address));
}
