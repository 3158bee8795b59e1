import { Home } from '../config/home.ts';
import { readHosts, type Host } from '../config/hosts.ts';
import { refuseMistakes } from '../config/values.ts';
import { Ledger } from '../ledger/ledger.ts';
import { messageOf } from '../model/ferry-error.ts';
import type { Bell } from '../process/wakeup.ts';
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
  await readHosts(home);
  return home;
}

/** For commands that an operator needs even while `sys.properties` has a mistake. */
export async function anyHome(): Promise<Home> {
  const home = await loadHome();
  warn(...home.system.errors);
  return home;
}

/** For commands that an operator needs even while `conf/workers` has a mistake. */
export function anyHosts(home: Home): Promise<Host[]> {
  return readHosts(home).catch((error: unknown) => {
    warn(...(error instanceof AggregateError ? error.errors : [error]).map(messageOf));
    return [];
  });
}

export async function inHome<Result>(
  home: Home,
  act: (installation: Installation) => Promise<Result>,
): Promise<Result> {
  const note = home.prepare();
  if (note !== undefined) warn(note);
  const ledger = await Ledger.open(home.ledgerPlace);
  try {
    return await act({ home, ledger, bell: ledger.bell });
  } finally {
    await ledger.close();
  }
}

function loadHome(): Promise<Home> {
  const { FERRY_HOME, OSS_IMPORT_HOME, FERRY_DEFAULT_HOME } = process.env;
  return Home.load(FERRY_HOME || OSS_IMPORT_HOME || FERRY_DEFAULT_HOME || '.');
}
