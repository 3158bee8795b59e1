import { statSync } from 'node:fs';
import type { Home } from '../config/home.ts';
import { processesPath } from '../ledger/sqlite/processes.ts';
import { ledgerPath } from '../ledger/sqlite/sqlite-engine.ts';

const POLL_MS = 1000;

/**
 * Calls `onDeleted` when the ledger or the process list has been deleted or replaced. The daemon would otherwise
 * continue with the old file, and `stat` and `stop` would not see it.
 */
export function watchHome(home: Home, isLedgerShared: boolean, onDeleted: (path: string) => void): void {
  const directory = home.ledgerDirectory;
  const paths = isLedgerShared ? [processesPath(directory)] : [ledgerPath(directory), processesPath(directory)];
  const inodeOf = (path: string): bigint | undefined => statSync(path, { bigint: true, throwIfNoEntry: false })?.ino;
  const inodes = paths.map(inodeOf);
  const timer = setInterval(() => {
    const deletedPath = paths.find((path, index) => inodes[index] === undefined || inodeOf(path) !== inodes[index]);
    if (deletedPath === undefined) return;
    clearInterval(timer);
    onDeleted(deletedPath);
  }, POLL_MS).unref();
}
