// The faults of processes, connections and disks, and the loop that injects faults of any kind.

import { setTimeout as sleep } from 'node:timers/promises';
import type { NetworkFault } from './fault-proxy.ts';
import { signal } from './operator.ts';
import type { Side, Testbed } from './testbed.ts';

const PROCESSES = ['master', 'worker', 'worker', 'tracker', 'copier', 'scanner'].map((name) => `ferry-${name}`);

/** Starts a fault. If the fault has to be ended, it resolves with the function that ends it. */
export type Fault = () => Promise<(() => unknown) | void>;
export type Faults = Readonly<Record<string, Fault>>;

/** Injects this many random faults, which may overlap in time. Resolves when all have ended, and the daemons run. */
export async function injectFaults(testbed: Testbed, faults: Faults, count: number): Promise<void> {
  const { random, events } = testbed;
  const faultEnds: Promise<unknown>[] = [];
  for (let left = count; left > 0; left -= 1) {
    await sleep(random.below(900));
    const [name, fault] = random.pick(Object.entries(faults));
    events.push(name);
    const duration = sleep(100 + random.below(2500));
    const endFault = await fault();
    faultEnds.push(duration.then(endFault ?? undefined));
  }
  await Promise.all(faultEnds);
  await testbed.start('must');
}

/** None of these changes what a store holds. */
export function machineFaults(testbed: Testbed): Faults {
  const { homes, source, destination } = testbed;
  return {
    ...processFaults(testbed),
    ...networkFaults(source, testbed),
    ...networkFaults(destination, testbed),
    'fill the working directory': async () => homes.fill(),
    ...(destination.type !== 's3' && { 'fill the destination': async () => destination.volume.fill() }),
  };
}

function processFaults(testbed: Testbed): Faults {
  const { random, operators } = testbed;
  const pickPids = (): number[] => random.pick(operators).pids(random.pick(PROCESSES));
  // The restart is allowed to fail, because another fault may have filled the disk.
  const restart = (): Promise<void> => testbed.start('try');
  return {
    async kill() {
      signal(pickPids(), 'SIGKILL');
      return restart;
    },
    async 'kill all'() {
      testbed.killAll();
      return restart;
    },
    async freeze() {
      const pids = pickPids();
      signal(pids, 'SIGSTOP');
      return () => signal(pids, 'SIGCONT');
    },
  };
}

function networkFaults({ name, type, proxy }: Side, { plan }: Testbed): Faults {
  if (type === 'local') return {};
  // Plain FTP has no checksum, so only reading a copy back can show a flipped byte.
  const canDetectFlip = type !== 'ftp' || (name === 'destination' && plan.auditMode === 'detailed');
  const kinds = ['cut', 'stall', 'truncate', canDetectFlip && 'flip', type === 's3' && 'throttle'];
  const faultOf =
    (kind: NetworkFault): Fault =>
    async () => {
      proxy.fault = kind;
      return () => {
        proxy.fault = undefined;
      };
    };
  return Object.fromEntries(
    (kinds.filter(Boolean) as NetworkFault[]).map((kind) => [`${kind} the ${name}`, faultOf(kind)]),
  );
}
