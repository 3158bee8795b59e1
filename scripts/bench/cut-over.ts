// Measures the last run of a job that follows deletions: its time and memory as the job grows, and what it sends when a
// large directory has been renamed.

import { mkdtempSync, renameSync } from 'node:fs';
import { join } from 'node:path';
import { formatBytes, formatNumber, MIB } from '../../src/model/units.ts';
import { execute } from '../lab/programs.ts';
import { makeData, type DataSet } from './data.ts';
import { measurePeakBytes } from './memory.ts';
import { localFolder } from './testbed.ts';
import { measureSeconds } from './timing.ts';
import { callFerry, writeJobFile } from './tools.ts';

interface Case extends DataSet {
  readonly isRenamed?: boolean;
}

const CASES: readonly Case[] = [
  { files: 100_000, fileBytes: 0 },
  { files: 1_000_000, fileBytes: 0 },
  { files: 200_000, fileBytes: 0, filesPerFolder: Infinity },
  { files: 1_000_000, fileBytes: 0, filesPerFolder: Infinity },
  { files: 80, fileBytes: 128 * MIB, isRenamed: true },
];

interface JobStatus {
  readonly verdict: string;
  readonly bytes: { readonly transferred: number };
}

async function measure(directory: string, data: Case): Promise<string> {
  const scratch = mkdtempSync(join(directory, 'cut-over-'));
  const source = join(scratch, 'source');
  const destination = join(scratch, 'copy');
  const call = (...args: string[]): Promise<string> => callFerry(scratch, ...args);
  const setup = { source: localFolder(source), destination: localFolder(destination), scratch };
  makeData(join(source, 'old'), data, 'cut-over');
  await call('start');
  try {
    await call('run', writeJobFile(setup, 'isIncremental=true', 'onSourceDelete=trash'));
    // A last run reads each file again that was last read within 35 s of its creation. This unmeasured run does that, so
    // only a case that is over within that time still includes such reads.
    const finish = (): Promise<string> => call('finish', 'bench').then(() => call('wait', 'bench'));
    await finish();
    if (data.isRenamed) renameSync(join(source, 'old'), join(source, 'new'));
    let peakBytes = 0;
    const seconds = await measureSeconds(async () => {
      peakBytes = await measurePeakBytes(scratch, finish);
    });
    const [job] = (JSON.parse(await call('stat', '--json')) as { jobs: [JobStatus] }).jobs;
    const differences = await execute('rsync', [
      '-nai',
      '--delete',
      '--exclude=/.ferry',
      '--omit-dir-times',
      `${source}/`,
      destination,
    ]);
    if (job.verdict !== 'identical' || differences !== '')
      throw new Error(`${job.verdict}, and rsync says: ${differences}`);
    const shape = data.isRenamed ? 'renamed directory' : data.filesPerFolder ? 'one directory' : '1,000 to a directory';
    const work = `${formatNumber(data.files)} × ${formatBytes(data.fileBytes)}, ${shape}`;
    return `| ${[work, seconds.toFixed(1), formatBytes(peakBytes), formatBytes(job.bytes.transferred)].join(' | ')} |`;
  } finally {
    await call('stop');
    await execute('rm', ['-rf', scratch]);
  }
}

export async function measureCutOver(directory: string, shrink: number): Promise<string[]> {
  const lines = ['| Files | `finish`, s | Memory | Sent |', '|---|---|---|---|'];
  for (const data of CASES) lines.push(await measure(directory, { ...data, files: Math.ceil(data.files / shrink) }));
  return lines;
}
