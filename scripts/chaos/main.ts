import { Command, InvalidArgumentError, Option } from 'commander';
import pLimit from 'p-limit';
import { integer } from '../../src/config/values.ts';
import { execute } from '../lab/programs.ts';
import { startLab } from './lab.ts';
import { STORE_TYPES } from './trial-store.ts';
import type { TrialPlan } from './testbed.ts';
import { runTrial } from './trial.ts';

type Options = Partial<TrialPlan> & { count: number; atOnce: number };

async function chaos(seedArguments: string[], { count, atOnce, ...fixed }: Options): Promise<void> {
  const seeds =
    seedArguments.length > 0 ? seedArguments.map(integer(0)) : Array.from({ length: count }, (_, index) => index + 1);
  const lab = await startLab((await execute('bash', ['scripts/setup.sh'])).trim());
  const passed = await pLimit(atOnce).map(seeds, async (seed) => {
    const { events, violations } = await runTrial(seed, lab, fixed);
    console.log(
      [`${seed} ${violations.length > 0 ? 'WRONG' : 'ok'}: ${events.join('; ')}`, ...violations].join('\n  '),
    );
    return violations.length === 0;
  });
  await lab.stop();
  console.log(`${passed.filter(Boolean).length} of ${seeds.length} ended well`);
  process.exit(passed.every(Boolean) ? 0 : 1);
}

function parseStores(text: string): string[] {
  const stores = text.split(',');
  if (stores.length !== 2 || !stores.every((store) => STORE_TYPES.some((type) => type === store)))
    throw new InvalidArgumentError(`Name two of ${STORE_TYPES.join(', ')}.`);
  return stores;
}

await new Command('npm run chaos --')
  .description('Copies random trees under random faults, and checks the result. It needs root.')
  .argument('[seed...]', 'a seed fixes the tree, the stores and the faults, but not where they strike')
  .option('--count <seeds>', 'if none is named', integer(1), 20)
  .option('--at-once <trials>', 'they mostly wait', integer(1), 6)
  .addOption(new Option('--kind <kind>', 'for all trials').choices(['one-off', 'recurring']))
  .option('--stores <source,destination>', 'for all trials, such as sftp,ftp', parseStores)
  .option('--workers <count>', 'for all trials', integer(1))
  .option('--pack-below <size>', 'for all trials; off means no packs')
  .action(chaos)
  .parseAsync();
