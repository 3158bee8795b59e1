// Measures how soon commands take effect in the middle of a large file, and how jobs share a bandwidth limit. The rates
// come from the bytes that arrive on the disk.

import { mkdirSync, mkdtempSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { MIB } from '../../src/model/units.ts';
import { callFerry, writeJobFile } from './tools.ts';
import { filesIn } from './limits.ts';
import { localFolder } from './testbed.ts';

const DEVICE_BYTES_PER_SECOND = 40 * MIB;
const LOWERED_BYTES_PER_SECOND = 4 * MIB;
const WARM_UP_MS = 2000;
const MEASURE_MS = 5000;

const percent = (share: number): string => `${(100 * share).toFixed(1)}%`;

/** Resolves with the lines of a Markdown table of the results. */
export async function measureControl(directory: string): Promise<string[]> {
  const scratch = mkdtempSync(join(directory, 'control-'));
  const path = join(scratch, 'source');
  for (const folder of [path, join(scratch, 'conf')]) mkdirSync(folder);
  writeFileSync(join(path, 'large'), '');
  truncateSync(join(path, 'large'), 4096 * MIB);
  writeFileSync(join(scratch, 'conf/sys.properties'), `workerMaxThroughput(KB/s)=${DEVICE_BYTES_PER_SECOND / 1024}`);

  const call = (...args: string[]): Promise<string> => callFerry(scratch, ...args);
  const submit = (name: string): Promise<string> => {
    const setup = { source: localFolder(path), destination: localFolder(join(scratch, name)), scratch };
    // The file is one hole, which a job that keeps holes would copy at once.
    return call('submit', writeJobFile(setup, 'preserve=none'), '--set', `jobName=${name}`);
  };
  const bytesOf = (name: string): number => filesIn(join(scratch, name)).reduce((sum, { size }) => sum + size, 0);
  /** Returns the bytes per second of the job `one`, measured from two seconds after the command was started. */
  const rateAfter = async (command: Promise<unknown>): Promise<number> => {
    await Promise.all([command, sleep(WARM_UP_MS)]);
    const startMs = performance.now();
    const startBytes = bytesOf('one');
    await sleep(MEASURE_MS);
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
