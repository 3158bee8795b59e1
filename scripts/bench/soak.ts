// A soak test: it runs one incremental job again and again for an hour, and changes one file before each run.

import { mkdirSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatBytes } from '../../src/model/units.ts';
import { Operator } from '../chaos/operator.ts';
import { execute } from '../lab/programs.ts';
import { writeJobFile } from './tools.ts';
import { makeData } from './data.ts';
import { proportionalBytesOf } from './memory.ts';
import { localFolder } from './testbed.ts';

const MINUTES = 60;
const SAMPLES = 6;
/** Each sample waits this long, because the daemons start their spare processes once the job is idle. */
const IDLE_DELAY_MS = 3000;

/** Resolves with the lines of a Markdown table of the results. */
export async function measureSoak(directory: string, shrink: number): Promise<string[]> {
  const source = join(directory, 'soak-source');
  const copy = join(directory, 'soak-copy');
  const home = join(directory, 'soak-home');
  const temporary = join(directory, 'soak-tmp');
  makeData(source, { files: 100, fileBytes: 100 }, 'soak');
  mkdirSync(temporary);
  const operator = new Operator((await execute('bash', ['scripts/setup.sh'])).trim(), home, temporary, []);
  const setup = { source: localFolder(source), destination: localFolder(copy), scratch: home };
  const job = writeJobFile(setup, 'isIncremental=true', 'incrementalModeInterval=86400');
  const rows = ['| Minute | Runs | Processes | Memory | Handles | Temporary files | Runs kept | Ledger |'];
  rows.push(`${'|---'.repeat(8)}|`);
  await operator.must('start');
  try {
    const startMs = performance.now();
    let runs = 0;
    for (let sample = 1; sample <= SAMPLES; sample += 1) {
      const minute = (sample * MINUTES) / SAMPLES / shrink;
      while (performance.now() - startMs < minute * 60_000) {
        writeFileSync(join(source, 'changing'), String(runs));
        await operator.must('run', job);
        runs += 1;
      }
      await sleep(IDLE_DELAY_MS);
      const pids = operator.pids();
      const names = [copy, home].flatMap((folder) => readdirSync(folder, { recursive: true, encoding: 'utf8' }));
      const figures = [
        minute,
        runs,
        pids.length,
        formatBytes(proportionalBytesOf(pids)),
        pids.reduce((sum, pid) => sum + readdirSync(`/proc/${pid}/fd`).length, 0),
        readdirSync(temporary).length + names.filter((name) => /(^|\/)\.(?!\w+\.bell$)/.test(name)).length,
        (JSON.parse(await operator.must('history', 'bench', '--json')) as { runs: unknown[] }).runs.length,
        formatBytes(statSync(join(home, 'workdir', 'ledger.sqlite')).size),
      ];
      rows.push(`| ${figures.join(' | ')} |`);
      console.error(rows.at(-1));
    }
  } finally {
    await operator.must('stop');
  }
  await execute('diff', ['--recursive', '--brief', source, copy]);
  return rows;
}
