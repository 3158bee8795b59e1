import type { VNode } from 'preact';
import { formatBytes, formatNumber, formatRate } from '../../model/units.ts';
import { isCopying, needsOperator, type ShownJob } from './job-state.ts';

export function Totals({ jobs }: { jobs: readonly ShownJob[] }): VNode {
  const sum = (valueOf: (job: ShownJob) => number): number => jobs.reduce((total, job) => total + valueOf(job), 0);
  const jobsWithProblems = jobs.filter(needsOperator).length;
  const tiles = {
    Rate: formatRate(sum((job) => job.bytesPerSecond)),
    'Jobs copying': `${jobs.filter(isCopying).length} of ${jobs.length}`,
    'Files in the latest runs': formatNumber(sum((job) => job.files.transferred)),
    'Bytes in the latest runs': formatBytes(sum((job) => job.bytes.transferred + job.bytes.partial)),
  };
  return (
    <div class="tiles">
      <a class="card" href="#/?show=attention">
        <small>Jobs that need you</small>
        <strong class={jobsWithProblems > 0 ? 'alarm' : ''}>{jobsWithProblems}</strong>
      </a>
      {Object.entries(tiles).map(([name, value]) => (
        <div class="card">
          <small>{name}</small>
          <strong>{value}</strong>
        </div>
      ))}
    </div>
  );
}
