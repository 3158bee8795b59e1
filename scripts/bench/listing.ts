// Times the listing of a bucket that has many small prefixes: ferry's `check` beside `rclone size --fast-list`.

import { mkdtempSync } from 'node:fs';
import { join } from 'node:path';
import { formatNumber } from '../../src/model/units.ts';
import { Link } from '../lab/link.ts';
import { execute, installFromConda } from '../lab/programs.ts';
import { makeData } from './data.ts';
import { localFolder, NO_CLOUD_METADATA, startTestbed } from './testbed.ts';
import { median } from './timing.ts';
import { callFerry, writeJobFile } from './tools.ts';

const FILES = 100_000;
const FILES_PER_PREFIX = 2;
/** A cloud takes about this long for a page of a listing. */
const FAR_MS = 100;

export async function measureListing(directory: string, runs: number, shrink: number): Promise<string[]> {
  const workload = {
    store: 's3',
    files: Math.ceil(FILES / shrink),
    fileBytes: 1,
    filesPerFolder: FILES_PER_PREFIX,
  } as const;
  const original = join(directory, 'listing');
  makeData(original, workload, 'listing');
  const { source, stop } = await startTestbed(workload, original, directory);
  const near = new URL(source.keys.Domain as string);
  const link = await Link.to(Number(near.port), FAR_MS);
  const rclone = await installFromConda('rclone');
  const lines = [
    `${formatNumber(workload.files)} objects in MinIO, ${FILES_PER_PREFIX} under each prefix`,
    '',
    '| Round trip | `check`, s | `rclone size --fast-list`, s |',
    '|---|---|---|',
  ];
  try {
    for (const [roundTripMs, address] of [
      [0, near.host],
      [FAR_MS, link.address],
    ] as const) {
      const scratch = mkdtempSync(join(directory, 'home-'));
      const keys = { ...source.keys, Domain: `http://${address}` };
      const jobFile = writeJobFile({
        source: { ...source, keys },
        destination: localFolder(`${scratch}/copy`),
        scratch,
      });
      const remote = source.rclone.replace(near.host, address);
      const counters = [
        async () => JSON.parse(await callFerry(scratch, 'check', jobFile, '--json')).copied.files,
        async () =>
          JSON.parse(await execute(rclone, ['size', '--config=', '--fast-list', '--json', remote], NO_CLOUD_METADATA))
            .count,
      ];
      const times = counters.map((): number[] => []);
      for (let run = 0; run < runs; run += 1)
        for (const [index, count] of counters.entries()) times[index]?.push(await timeCount(count, workload.files));
      lines.push(`| ${roundTripMs} ms | ${times.map((each) => median(each).toFixed(1)).join(' | ')} |`);
    }
    return lines;
  } finally {
    await stop();
    await link.close();
  }
}

async function timeCount(count: () => Promise<unknown>, expected: number): Promise<number> {
  const startMs = performance.now();
  const found = await count();
  if (found !== expected) throw new Error(`the listing has ${String(found)} files, not ${expected}`);
  return (performance.now() - startMs) / 1000;
}
