// Measures how closely a copy follows a bandwidth limit. The rates come from what arrives at the destination, and not
// from ferry's own counters.

import { existsSync, mkdirSync, mkdtempSync, readdirSync, rmSync, statSync, writeFileSync, type Stats } from 'node:fs';
import { join } from 'node:path';
import { DEVICE_POLICY } from '../../src/limits/windows.ts';
import { formatBytes, KIB, MIB } from '../../src/model/units.ts';
import { ferry } from './tools.ts';
import { makeData } from './data.ts';
import { localFolder } from './testbed.ts';

const WINDOW_MS = 10_000;
const COPY_SECONDS = 16;
const SAMPLE_MS = 50;

const CASES = [
  { fileBytes: 4 * KIB, bytesPerSecond: 100 * KIB },
  { fileBytes: 4 * KIB, bytesPerSecond: 10 * MIB },
  { fileBytes: 4 * MIB, bytesPerSecond: MIB },
  { fileBytes: 200 * MIB, bytesPerSecond: 50 * MIB },
];

interface Sample {
  readonly atMs: number;
  readonly bytes: number;
}

export function filesIn(folder: string): Stats[] {
  const paths = existsSync(folder) ? readdirSync(folder, { recursive: true, encoding: 'utf8' }) : [];
  return paths
    .flatMap((path) => statSync(join(folder, path), { throwIfNoEntry: false }) ?? [])
    .filter((stats) => stats.isFile());
}

/** Builds samples after the copy, from each file's birth time. Small files are too many to watch while they arrive. */
function samplesFromBirthTimes(folder: string): Sample[] {
  const files = filesIn(folder).sort((a, b) => a.birthtimeMs - b.birthtimeMs);
  return files.map(({ birthtimeMs, size }, index) => ({ atMs: birthtimeMs, bytes: index * size }));
}

export async function sampleSizes(folder: string, copying: Promise<unknown>, totalBytes: number): Promise<Sample[]> {
  // Sizes are kept by inode, because a file may be renamed between the listing and the `stat` call.
  const sizes = new Map<number, number>();
  const samples: Sample[] = [];
  const timer = setInterval(() => {
    for (const { ino, size } of filesIn(folder)) if (size > 0) sizes.set(ino, size);
    samples.push({ atMs: performance.now(), bytes: [...sizes.values()].reduce((sum, size) => sum + size, 0) });
  }, SAMPLE_MS);
  await copying.finally(() => clearInterval(timer));
  return samples.filter(({ bytes }) => bytes > 0 && bytes < totalBytes);
}

/** Returns the bytes per second of each ten-second period that starts at a sample. */
function ratesOf(samples: readonly Sample[]): number[] {
  let end = 0;
  return samples.flatMap((first) => {
    while ((samples[end]?.atMs ?? Infinity) < first.atMs + WINDOW_MS) end += 1;
    const last = samples[end];
    return last === undefined ? [] : ((last.bytes - first.bytes) * 1000) / (last.atMs - first.atMs);
  });
}

/** Returns the rates of the slowest and the fastest ten seconds, as percentages of the limit. */
export function extremesOf(samples: readonly Sample[], bytesPerSecond: number): string[] {
  const rates = ratesOf(samples).sort((a, b) => a - b);
  if (rates.length === 0) throw new Error('the copy took under 10 s, so the limit did not hold');
  return [rates[0]!, rates.at(-1)!].map((rate) => `${((100 * rate) / bytesPerSecond).toFixed(1)}%`);
}

/** Resolves with the lines of a Markdown table of the results. */
export async function measureLimits(directory: string, auditMode: string): Promise<string[]> {
  const rows = ['| Files | Limit | Slowest 10 s | Fastest 10 s |', '|---|---|---|---|'];
  for (const { fileBytes, bytesPerSecond } of CASES) {
    const scratch = mkdtempSync(join(directory, 'limit-'));
    const path = join(scratch, 'source');
    const destination = join(scratch, 'copy');
    const totalBytes = COPY_SECONDS * bytesPerSecond;
    makeData(path, { files: totalBytes / fileBytes, fileBytes }, 'limits');
    mkdirSync(join(scratch, 'conf'));
    const limit = `jobNetFlowLimiter=${DEVICE_POLICY},000000:235959:${bytesPerSecond}`;
    writeFileSync(join(scratch, 'conf', 'sys.properties'), limit);

    const copying = ferry([`auditMode=${auditMode}`])[1].copy({
      source: localFolder(path),
      destination: localFolder(destination),
      scratch,
    });
    const samples = await (fileBytes < MIB
      ? copying.then(() => samplesFromBirthTimes(destination))
      : sampleSizes(destination, copying, totalBytes));
    const percents = extremesOf(samples, bytesPerSecond);
    rows.push(`| ${formatBytes(fileBytes)} | ${formatBytes(bytesPerSecond)}/s | ${percents.join(' | ')} |`);
    rmSync(scratch, { recursive: true });
  }
  return rows;
}
