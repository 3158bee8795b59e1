// How soon commands take hold in the middle of a large file, and how jobs share a limit, by what arrives on the disk.

import { mkdirSync, mkdtempSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../../src/model/units.ts';
import { callFerry, jobFileOf } from './contenders.ts';
import { filesIn } from './limits.ts';
import { localPlace } from './stages.ts';

const DEVICE_BYTES_PER_SECOND = 40 * MIB;
const LOWERED_BYTES_PER_SECOND = 4 * MIB;
const SETTLE_MS = 2000;
const WINDOW_MS = 5000;

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Resolves with the lines of a table. */
export async function measureControl(directory: string): Promise<string[]> {
  const scratch = mkdtempSync(join(directory, 'control-'));
  const path = join(scratch, 'source');
  for (const folder of [path, join(scratch, 'conf')]) mkdirSync(folder);
  writeFileSync(join(path, 'large'), '');
  truncateSync(join(path, 'large'), 4096 * MIB);
  writeFileSync(join(scratch, 'conf/sys.properties'), `workerMaxThroughput(KB/s)=${DEVICE_BYTES_PER_SECOND / 1024}`);

  const call = (...words: string[]): Promise<string> => callFerry(scratch, ...words);
  const submit = (name: string): Promise<string> => {
    const heat = { source: localPlace(path), destination: localPlace(join(scratch, name)), scratch };
    return call('submit', jobFileOf(heat), '--set', `jobName=${name}`);
  };
  const bytesOf = (name: string): number => filesIn(join(scratch, name)).reduce((sum, { size }) => sum + size, 0);
  /** Of the job `one`, from two seconds after the command was typed. */
  const rateAfter = async (command: Promise<unknown>): Promise<number> => {
    await Promise.all([command, sleep(SETTLE_MS)]);
    const [startMs, startBytes] = [performance.now(), bytesOf('one')];
    await sleep(WINDOW_MS);
    return ((bytesOf('one') - startBytes) * 1000) / (performance.now() - startMs);
  };
  const update = (key: string): Promise<string> => call('update', 'one', '--set', key);

  await call('start');
  try {
    await rateAfter(submit('one'));
    const pausedAtMs = Date.now();
    await rateAfter(call('pause', 'one'));
    const lastWriteMs = Math.max(...filesIn(join(scratch, 'one')).map(({ mtimeMs }) => mtimeMs));
    await rateAfter(call('resume', 'one'));
    const lowered = await rateAfter(update(`maxBandwidth=${LOWERED_BYTES_PER_SECOND}`));
    const even = await rateAfter(update('maxBandwidth=off').then(() => submit('two')));
    const high = await rateAfter(update('priority=HIGH'));
    return [
      '| In the middle of a large file | Measured |',
      '|---|---|',
      `| From \`pause\` to the last write | ${((lastWriteMs - pausedAtMs) / 1000).toFixed(2)} s |`,
      `| Rate after a lower \`maxBandwidth\`, of that limit | ${percent(lowered / LOWERED_BYTES_PER_SECOND)} |`,
      `| Share of the machine's limit, beside an equal job | ${percent(even / DEVICE_BYTES_PER_SECOND)} |`,
      `| The same as HIGH, beside a NORMAL job | ${percent(high / DEVICE_BYTES_PER_SECOND)} |`,
    ];
  } finally {
    await call('stop');
  }
}
