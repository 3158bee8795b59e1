// `maxDeletePercent`: when a run's deletions are too many to make without the operator.

import type { TrashPlan } from './pass.ts';
import { formatCount, formatNumber } from './units.ts';

/** This many files may always go to the trash, unless they are all that the job has. */
const ALWAYS_ALLOWED_FILES = 100;

export interface JobFiles {
  /** The files that the job had at the destination before this run, or else those that this run has copied. */
  readonly recorded: number;
  /** The files that the pass has found at the source. */
  readonly listed: number;
}

/** Describes how the plan exceeds the limit, or returns undefined if it does not. */
export function excessiveDeletions(plan: TrashPlan, job: JobFiles, maxDeletePercent: number): string | undefined {
  const unacceptedFiles = plan.earlierFiles + plan.files - plan.acceptedFiles;
  if (plan.files === 0 || unacceptedFiles <= 0) return undefined;
  const subject = `the run would move ${formatCount(plan.files, 'file')} to the trash`;
  if (job.listed === 0) return `${subject}, and the source is empty`;
  if (plan.staleFiles > 0 && plan.staleFiles >= job.recorded)
    return `${subject}, among them all that the job had copied`;
  const jobFiles = job.recorded + plan.earlierFiles;
  const isExcessive = unacceptedFiles > Math.max(ALWAYS_ALLOWED_FILES, (jobFiles * maxDeletePercent) / 100);
  if (!isExcessive) return undefined;
  return `${subject}, which is more than ${maxDeletePercent}% (maxDeletePercent) of the job's ${formatNumber(jobFiles)}`;
}
