import { Command } from 'commander';
import pLimit from 'p-limit';
import { integer } from '../../src/config/values.ts';
import { execute } from '../lab/programs.ts';
import { startLab } from './lab.ts';
import { Trial } from './trial.ts';

async function chaos(seedArguments: string[], { count, atOnce }: { count: number; atOnce: number }): Promise<void> {
  const seeds =
    seedArguments.length > 0 ? seedArguments.map(integer(0)) : Array.from({ length: count }, (_, index) => index + 1);
  const lab = await startLab((await execute('bash', ['scripts/setup.sh'])).trim());
  const passed = await pLimit(atOnce).map(seeds, async (seed) => {
    const { events, violations } = await new Trial(seed, lab).run();
    console.log(
      [`${seed} ${violations.length > 0 ? 'WRONG' : 'ok'}: ${events.join('; ')}`, ...violations].join('\n  '),
    );
    return violations.length === 0;
  });
  await lab.stop();
  console.log(`${passed.filter(Boolean).length} of ${seeds.length} ended well`);
  process.exit(passed.every(Boolean) ? 0 : 1);
}

await new Command('npm run chaos --')
  .description('Copies random trees under random faults, and checks the result. It needs root.')
  .argument('[seed...]', 'a seed fixes the tree, the stores and the faults, but not where they strike')
  .option('--count <seeds>', 'if none is named', integer(1), 20)
  .option('--at-once <trials>', 'they mostly wait', integer(1), 6)
  .action(chaos)
  .parseAsync();
