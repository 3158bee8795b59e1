import { statSync } from 'node:fs';
import type { Home } from '../config/home.ts';
import { processesPath } from '../ledger/sqlite/processes.ts';
import { ledgerPath } from '../ledger/sqlite/sqlite-engine.ts';

const WATCH_MS = 1000;

/**
 * Calls `onLoss` once the ledger or the list of processes has been deleted or replaced. A daemon would go on with the
 * old file, and `stat` and `stop` would no longer see it.
 */
export function watchHome(home: Home, isLedgerShared: boolean, onLoss: (path: string) => void): void {
  const directory = home.ledgerDirectory;
  const paths = isLedgerShared ? [processesPath(directory)] : [ledgerPath(directory), processesPath(directory)];
  const inodeOf = (path: string): bigint | undefined => statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
  const inodes = paths.map(inodeOf);
  const timer = setInterval(() => {
    const lost = paths.find((path, at) => inodes[at] === undefined || inodeOf(path) !== inodes[at]);
    if (lost === undefined) return;
    clearInterval(timer);
    onLoss(lost);
  }, WATCH_MS).unref();
}
