// Turns the console's environment and its common options into what the use cases take.

import { loadContext, withLedger, type Invocation, type LedgerContext } from '../app/context.ts';
import { printWarnings } from './output.ts';

export interface OverrideOptions {
  readonly set?: readonly string[];
  readonly priority?: string;
}

export function consoleInvocation(): Invocation {
  const { FERRY_HOME, OSS_IMPORT_HOME, FERRY_DEFAULT_HOME } = process.env;
  return {
    homeDirectory: FERRY_HOME || OSS_IMPORT_HOME || FERRY_DEFAULT_HOME || '.',
    currentDirectory: () => process.cwd(),
    environment: process.env,
    warn: printWarnings,
  };
}

/** For the commands that work even while `sys.properties` has a mistake. */
export async function withConsoleLedger<Result>(action: (context: LedgerContext) => Promise<Result>): Promise<Result> {
  return withLedger(await loadContext(consoleInvocation()), action);
}

export function overridesOf({ set = [], priority }: OverrideOptions): readonly string[] {
  return priority === undefined ? set : [...set, `priority=${priority}`];
}
