import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatBytes, formatDuration, formatNumber, formatRate } from '../../model/units.ts';
import type { JobJson } from '../../output/status/json-types.ts';
import { BOTTLENECKS, fractionDone } from '../../output/status/shared-text.ts';
import { Controls } from './controls.tsx';
import { Badge, Bar, Card, timeText, toneOf } from './parts.tsx';

interface Props {
  readonly jobs: readonly JobJson[];
  readonly readOnly: boolean;
  onOpen(id: string): void;
  onChange(): void;
}

export function JobTable({ jobs, readOnly, onOpen, onChange }: Props): VNode {
  const [selectedIds, setSelectedIds] = useState<readonly string[]>([]);
  const selected = jobs.filter(({ id }) => selectedIds.includes(id));
  const checkbox = (label: string, group: readonly JobJson[]): VNode => {
    const isChecked = group.every((job) => selected.includes(job));
    const others = selected.filter((job) => !group.includes(job));
    const toggle = (): void => setSelectedIds([...others, ...(isChecked ? [] : group)].map(({ id }) => id));
    return <input type="checkbox" aria-label={`Select ${label}`} checked={isChecked} onChange={toggle} />;
  };
  if (jobs.length === 0) {
    return (
      <Card title="Jobs">
        <div class="empty">
          <strong>No jobs yet</strong>
          <p>
            {readOnly ? 'Submit one' : 'Choose New job, or submit one'} at the shell with{' '}
            <code>ferry submit conf/local_job.cfg</code>
          </p>
        </div>
      </Card>
    );
  }
  return (
    <Card title="Jobs" tools={!readOnly && <Controls jobs={selected} onChange={onChange} />}>
      <div class="scroll">
        <table class="jobs">
          <thead>
            <tr>
              {!readOnly && <th>{checkbox('all', jobs)}</th>}
              {['Job', 'Phase', 'Priority', 'Progress', 'Rate', 'Time left'].map((title) => (
                <th>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {jobs.map((job) => (
              <tr key={job.id}>
                {!readOnly && <td>{checkbox(job.name, [job])}</td>}
                <td>
                  <button class="link" onClick={() => onOpen(job.id)}>
                    {job.name}
                  </button>
                  <small class="clipped" title={`${job.source} → ${job.destination}`}>
                    {job.source} → {job.destination}
                  </small>
                </td>
                <StatusCells job={job} />
              </tr>
            ))}
          </tbody>
        </table>
      </div>
    </Card>
  );
}

function StatusCells({ job }: { job: JobJson }): VNode {
  const { files, bytes, limitBytesPerSecond: limit } = job;
  const isCopying = job.phase === 'migrating';
  const note = job.cause ?? (job.waitsFor ? `waits for ${BOTTLENECKS[job.waitsFor]}` : job.warnings[0]);
  const fraction = job.runState === 'succeed' ? 1 : fractionDone(job);
  return (
    <>
      <td>
        <Badge tone={toneOf(job)}>{job.phase === 'finished' ? job.state : job.phase}</Badge>
        <small class="clipped" title={note}>
          {note}
        </small>
      </td>
      <td>{job.priority}</td>
      <td>
        <div class="share">
          <Bar fraction={fraction} tone={toneOf(job)} />
          {Math.floor(100 * fraction)}%
        </div>
        <small>
          {formatNumber(files.transferred + files.skipped)} of {formatNumber(files.total)}
          {job.runState === 'running' && !job.scanFinished && '+'} files,{' '}
          {formatBytes(bytes.transferred + bytes.partial)} of {formatBytes(bytes.total)}
        </small>
      </td>
      <td>
        {isCopying ? formatRate(job.bytesPerSecond) : '–'}
        <small>{job.state === 'running' && limit !== null && `limit ${formatRate(limit)}`}</small>
      </td>
      <td>
        {isCopying && job.secondsLeft !== null ? formatDuration(job.secondsLeft) : '–'}
        <small>{job.nextRunAt !== null && `next ${timeText(job.nextRunAt).slice(5, -3)}`}</small>
      </td>
    </>
  );
}
