import { join } from 'node:path';
import { Home } from '../config/home.ts';
import { readSettingsText } from '../config/read-text.ts';
import { mistake, refuseMistakes } from '../config/values.ts';
import { Ledger } from '../ledger/ledger.ts';
import { Bell } from '../runtime/bell.ts';
import { warn } from './output.ts';

/** What a command works on. */
export interface Installation {
  readonly home: Home;
  readonly ledger: Ledger;
  readonly bell: Bell;
}

/** For commands that begin work, which must not do so under settings other than those that were asked for. */
export async function checkedHome(): Promise<Home> {
  const home = await loadHome();
  warn(...home.system.warnings);
  refuseMistakes(home.system.errors);
  await refuseFleet(home);
  return home;
}

/** For commands that an operator needs even while `sys.properties` has a mistake. */
export async function anyHome(): Promise<Home> {
  const home = await loadHome();
  warn(...home.system.errors);
  return home;
}

export async function inHome<Result>(
  home: Home,
  act: (installation: Installation) => Promise<Result>,
): Promise<Result> {
  const note = home.prepare();
  if (note !== undefined) warn(note);
  const ledger = await Ledger.open(home.ledgerDirectory);
  try {
    return await act({ home, ledger, bell: new Bell(home.ledgerDirectory) });
  } finally {
    await ledger.close();
  }
}

function loadHome(): Promise<Home> {
  const { FERRY_HOME, OSS_IMPORT_HOME, FERRY_DEFAULT_HOME } = process.env;
  return Home.load(FERRY_HOME || OSS_IMPORT_HOME || FERRY_DEFAULT_HOME || '.');
}

async function refuseFleet(home: Home): Promise<void> {
  const path = join(home.directory, 'conf', 'workers');
  const hosts = (await readSettingsText(path))?.split(/[\r\n]/).filter((line) => /^\s*[^#\s]/.test(line)) ?? [];
  if (hosts.length > 1) {
    throw mistake(
      `${path} names ${hosts.length} hosts, and this version of ferry runs on one machine; remove the file`,
    );
  }
}
