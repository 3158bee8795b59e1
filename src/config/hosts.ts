import { lookup } from 'node:dns/promises';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { usageError } from '../model/ferry-error.ts';
import type { Home } from './home.ts';
import { readSettingsText } from './read-text.ts';
import { throwIfErrors } from './values.ts';

/** One machine of a fleet, as a line of `conf/workers` names it. */
export interface Host {
  readonly name: string;
  /** The first host in the file also runs the master and the tracker. */
  readonly isMaster: boolean;
  readonly isLocal: boolean;
  /** The host's own home. Each host has a different one, even if all of them mount the same working directory. */
  readonly home: string;
}

/** Returns an empty list for an installation on one machine. */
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
    lines.flatMap((line, index) =>
      /^([\w:][\w.:-]*)?$/.test(line)
        ? []
        : `${path}:${index + 1}: a line holds one host name or address, and no user or port`,
    ),
  );
  return Promise.all(
    names.map(async (name, index) => ({
      name,
      isMaster: index === 0,
      isLocal: await isThisMachine(name),
      home: join(home.workingDirectory, 'hosts', name),
    })),
  );
}

async function isThisMachine(name: string): Promise<boolean> {
  if (name === hostname().toLowerCase()) return true;
  const ownAddresses = Object.values(networkInterfaces()).flatMap((each = []) => each.map(({ address }) => address));
  // A name that does not resolve is not an error, since the configuration of ssh may define it.
  const resolved = await lookup(name, { all: true }).catch(() => []);
  return resolved.some(({ address }) => ownAddresses.includes(address));
}
