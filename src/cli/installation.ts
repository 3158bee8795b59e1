import { Home } from '../config/home.ts';
import { readHosts, type Host } from '../config/hosts.ts';
import { throwIfErrors } from '../config/values.ts';
import { Ledger } from '../ledger/ledger.ts';
import { messageOf } from '../model/ferry-error.ts';
import type { Wakeup } from '../process/wakeup.ts';
import { printWarnings } from './output.ts';

/** What a command works on. */
export interface Installation {
  readonly home: Home;
  readonly ledger: Ledger;
  readonly wakeup: Wakeup;
}

/** For commands that begin work, which must not do so under settings other than those that were asked for. */
export async function checkedHome(): Promise<Home> {
  const home = await loadHome();
  printWarnings(...home.system.warnings);
  throwIfErrors(home.system.errors);
  await readHosts(home);
  return home;
}

/** For commands that an operator needs even while `sys.properties` has a mistake. */
export async function anyHome(): Promise<Home> {
  const home = await loadHome();
  printWarnings(...home.system.errors);
  return home;
}

/** For commands that an operator needs even while `conf/workers` has a mistake. */
export function anyHosts(home: Home): Promise<Host[]> {
  return readHosts(home).catch((error: unknown) => {
    printWarnings(...(error instanceof AggregateError ? error.errors : [error]).map(messageOf));
    return [];
  });
}

export async function inHome<Result>(
  home: Home,
  act: (installation: Installation) => Promise<Result>,
): Promise<Result> {
  const note = home.prepare();
  if (note !== undefined) printWarnings(note);
  const ledger = await Ledger.open(home.ledgerLocation);
  try {
    return await act({ home, ledger, wakeup: ledger.wakeup });
  } finally {
    await ledger.close();
  }
}

function loadHome(): Promise<Home> {
  const { FERRY_HOME, OSS_IMPORT_HOME, FERRY_DEFAULT_HOME } = process.env;
  return Home.load(FERRY_HOME || OSS_IMPORT_HOME || FERRY_DEFAULT_HOME || '.');
}
