// A trial runs one job that copies a random tree between random stores, under random faults.

import fs from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { execute } from '../lab/programs.ts';
import { findViolations, type Evidence } from './evidence.ts';
import type { Lab } from './lab.ts';
import { runOneOffJob } from './one-off-trial.ts';
import { RecurringTrial } from './recurring-trial.ts';
import { SeededRandom } from './seeded-random.ts';
import { Testbed, type TrialPlan } from './testbed.ts';
import { STORE_TYPES } from './trial-store.ts';

/** The lower ones leave some small files loose, and the highest one also packs some large files. */
const PACK_LIMITS = ['4k', '50k', '1m', '4m'];

export interface TrialResult {
  readonly events: string[];
  readonly violations: string[];
  /** The latest evidence of each kind that was checked. */
  readonly evidence: Evidence;
  /** The names of those that appeared at the top of the destination's first volume. */
  readonly stagingDirectories: Set<string>;
}

/** `fixed` overrides what the seed would choose. If there are violations, its folders are kept in a temporary folder. */
export async function runTrial(seed: number, lab: Lab, fixed: Partial<TrialPlan> = {}): Promise<TrialResult> {
  const random = new SeededRandom(String(seed));
  const plan: TrialPlan = {
    stores: [random.pick(STORE_TYPES), random.pick(STORE_TYPES)],
    auditMode: random.pick(['simple', 'general', 'detailed']),
    workers: random.below(5) === 0 ? 2 : 1,
    kind: random.below(3) === 0 ? 'one-off' : 'recurring',
    filesPerTask: random.pick([3, 20, 2000]),
    packBelow: random.below(3) === 0 ? random.pick(PACK_LIMITS) : 'off',
    ...fixed,
  };
  const testbed = new Testbed(plan, random, lab, fs.mkdtempSync(join(lab.directory, `${seed}-`)));
  const result: TrialResult = { events: testbed.events, violations: [], evidence: {}, stagingDirectories: new Set() };
  const { events, violations } = result;
  events.push(`${plan.kind}, ${plan.stores.join(' to ')}, ${plan.auditMode}, ${plan.workers} workers`);
  events.push(`${plan.filesPerTask} files per task, packBelow ${plan.packBelow}`);
  try {
    await testbed.setUp();
    testbed.destination.volume.watchNames((name) => {
      if (name.endsWith('-directory.tmp')) result.stagingDirectories.add(name);
    });
    for await (const evidence of plan.kind === 'one-off' ? runOneOffJob(testbed) : new RecurringTrial(testbed).run()) {
      Object.assign(result.evidence, evidence);
      violations.push(...findViolations(evidence));
      if (violations.length > 0) break;
    }
    await testbed.stop();
    events.push(`${result.stagingDirectories.size} staging directories seen`);
    events.push(`${testbed.source.proxy.faultCount + testbed.destination.proxy.faultCount} network faults injected`);
  } catch (error) {
    violations.push(String(error));
  }
  testbed.killAll();
  if (violations.length > 0) {
    const keptFolder = fs.mkdtempSync(join(tmpdir(), `ferry-chaos-seed-${seed}-`));
    events.push(`see ${keptFolder}`);
    await execute('cp', ['-a', `${testbed.root}/.`, keptFolder]).catch(() => {});
  }
  await testbed.tearDown();
  return result;
}
