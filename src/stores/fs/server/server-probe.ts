// Tries a server as a destination, to learn what it can keep.

import { isStoreWide } from '../../../model/ferry-error.ts';
import { pathFrom, type RelativePath } from '../../../model/relative-path.ts';
import type { StoreProfile } from '../../../model/store-profile.ts';
import type { StagedDestination, WriteResult, TemporaryName } from '../../contract.ts';
import { temporaryFileName } from '../../temporary-name.ts';
import { otherSpellings } from '../name-collisions.ts';

const PROBE_TIME_US = 1_600_000_002_000_000;
const PRIVATE = { original: { mode: 0o600 }, isDirectory: false, modeMask: 0o777, keepsOwner: false };

export type ServerTraits = Pick<StoreProfile, 'needsSwap' | 'foldsNames' | 'fixedAccess' | 'ownsTop'>;

export interface ProbedServer extends Pick<StagedDestination, 'create' | 'discard' | 'stat'> {
  moveToFreeName(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<void>;
  move(from: RelativePath, to: RelativePath, signal: AbortSignal): Promise<void>;
}

export async function probeServer(
  server: ProbedServer,
  { tag, keepsModes, whileThere }: { tag: string; keepsModes: boolean; whileThere(name: string): Promise<void> },
  signal: AbortSignal,
): Promise<ServerTraits & { keepsTimes: boolean }> {
  const names = ['a', 'b', 'c', pathFrom('\u00e9')].map((letter) => ({
    path: 'probe' as RelativePath,
    tag: tag + letter,
  }));
  const [first, second, third, accented] = names as [TemporaryName, TemporaryName, TemporaryName, TemporaryName];
  const fileOf = (name: TemporaryName): RelativePath => temporaryFileName(name.tag);
  const write = async (name: TemporaryName): Promise<WriteResult> => {
    await server.discard(name, signal);
    const temporary = await server.create(name, 0, signal);
    return temporary.finish(PROBE_TIME_US, keepsModes ? PRIVATE : undefined).finally(() => temporary.close());
  };
  const hasOtherSpelling = async (name: TemporaryName): Promise<boolean> => {
    const spellings = otherSpellings(Buffer.from(fileOf(name), 'latin1').toString());
    return (await Promise.all(spellings.map((spelling) => server.stat(pathFrom(spelling), signal)))).some(Boolean);
  };
  const foldsUnicode = async (): Promise<boolean> => {
    try {
      await write(accented);
      return await hasOtherSpelling(accented);
    } catch (error) {
      // A server that refuses such names cannot mix them up.
      if (isStoreWide(error)) throw error;
      return false;
    }
  };
  try {
    const { mtimeUs, access } = await write(first);
    await whileThere(fileOf(first));
    const foldsNames = (await hasOtherSpelling(first)) || (await foldsUnicode());
    await write(second);
    await server.discard(third, signal);
    await server.moveToFreeName(fileOf(first), fileOf(third), signal);
    const needsSwap = await server.move(fileOf(second), fileOf(third), signal).then(
      () => false,
      () => true,
    );
    const isFixed = keepsModes && access !== undefined && (access.mode & 0o077) !== 0;
    const fixedAccess = isFixed ? { file: access } : undefined;
    return { needsSwap, foldsNames, fixedAccess, keepsTimes: mtimeUs === PROBE_TIME_US };
  } finally {
    for (const name of names) await server.discard(name, signal).catch(() => {});
  }
}
