// What every use case is given: the home, who is calling, and for most of them an open ledger.

import { Home } from '../config/home.ts';
import { readHosts, type Host } from '../config/hosts.ts';
import { throwIfErrors } from '../config/values.ts';
import { Ledger } from '../ledger/ledger.ts';
import { messageOf } from '../model/ferry-error.ts';
import { errorsIn } from '../output/commands/messages.ts';

/** What the console or the API says about one call of a use case. */
export interface Invocation {
  readonly homeDirectory: string;
  /** Returns where relative paths in a job file start. It throws if that folder was deleted, so only job files call it. */
  readonly currentDirectory: () => string;
  /** `${env:NAME}` in a job file reads this. */
  readonly environment: NodeJS.ProcessEnv;
  /** Receives each warning at once, so that it is not lost if the use case throws later. */
  readonly warn: (message: string) => void;
}

export interface Context extends Invocation {
  readonly home: Home;
}

export interface LedgerContext extends Context {
  readonly ledger: Ledger;
}

/** Only warns of mistakes in `sys.properties`, because an operator must still be able to inspect and stop jobs. */
export async function loadContext(invocation: Invocation): Promise<Context> {
  const home = await Home.load(invocation.homeDirectory);
  for (const error of home.system.errors) invocation.warn(error);
  return { ...invocation, home };
}

/**
 * Throws if `sys.properties` or `conf/workers` has a mistake. Use cases that begin work need this, because work must
 * not begin under settings that the operator did not intend.
 */
export async function loadValidContext(invocation: Invocation): Promise<Context> {
  const home = await Home.load(invocation.homeDirectory);
  for (const warning of home.system.warnings) invocation.warn(warning);
  throwIfErrors(home.system.errors);
  await readHosts(home);
  return { ...invocation, home };
}

/** Returns no hosts, with a warning, if `conf/workers` has a mistake. */
export async function readHostsOrWarn({ home, warn }: Context): Promise<Host[]> {
  try {
    return await readHosts(home);
  } catch (error) {
    for (const each of errorsIn(error)) warn(messageOf(each));
    return [];
  }
}

/** Creates the home's folders and its ledger if they are missing, and keeps the ledger open while `action` runs. */
export async function withLedger<Result>(
  context: Context,
  action: (context: LedgerContext) => Promise<Result>,
): Promise<Result> {
  const warning = context.home.prepare();
  if (warning !== undefined) context.warn(warning);
  const ledger = await Ledger.open(context.home.ledgerLocation);
  try {
    return await action({ ...context, ledger });
  } finally {
    await ledger.close();
  }
}
