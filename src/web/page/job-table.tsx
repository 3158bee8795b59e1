// The list of jobs. Its search, its filter and its order are part of the page's address.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatBytes, formatCount, formatDuration, formatNumber, formatRate } from '../../model/units.ts';
import { BOTTLENECKS, percentDone } from '../../output/status/shared-text.ts';
import type { Overview } from '../api-types.ts';
import { JobActions } from './job-actions.tsx';
import { isCopying, isUnfinished, needsOperator, stateText, toneOf, type ShownJob } from './job-state.ts';
import { Badge, Bar, Card, timeText } from './parts.tsx';
import { jobAddress, setQuery } from './route.ts';

type Choices<Value> = Readonly<Record<string, readonly [label: string, Value]>>;

const FILTERS: Choices<(job: ShownJob) => boolean> = {
  '': ['All jobs', () => true],
  attention: ['Need you', needsOperator],
  copying: ['Copying', isCopying],
  unfinished: ['Unfinished', isUnfinished],
  ended: ['Ended', (job) => !isUnfinished(job)],
};

const urgencyOf = (job: ShownJob): number =>
  [needsOperator, isCopying, isUnfinished, () => true].findIndex((test) => test(job));

const ORDERS: Choices<(a: ShownJob, b: ShownJob) => number> = {
  '': ['Oldest first', () => 0],
  urgency: ['Needing you first', (a, b) => urgencyOf(a) - urgencyOf(b)],
  name: ['By name', (a, b) => a.name.localeCompare(b.name, 'en', { numeric: true })],
  progress: ['Least done first', (a, b) => percentDone(a) - percentDone(b)],
  size: ['Largest first', (a, b) => b.bytes.total - a.bytes.total],
};

interface Props extends Pick<Overview, 'readOnly' | 'command'> {
  readonly jobs: readonly ShownJob[];
  readonly query: URLSearchParams;
  onChange(): void;
}

export function JobTable({ jobs, query, readOnly, command, onChange }: Props): VNode {
  const [selectedIds, setSelectedIds] = useState<ReadonlySet<string>>(new Set());
  if (jobs.length === 0) {
    return (
      <Card title="Jobs">
        <div class="empty">
          <strong>No jobs yet</strong>
          <p>
            {readOnly ? 'Submit one' : 'Choose New job, or submit one'} at the shell with{' '}
            <code>{command} submit conf/local_job.cfg</code>
          </p>
        </div>
      </Card>
    );
  }
  const search = query.get('search') ?? '';
  const chosen = <Value,>(choices: Choices<Value>, name: string): Value =>
    (choices[query.get(name) ?? ''] ?? choices['']!)[1];
  const shown = jobs
    .filter(({ name, source, destination }) =>
      `${name} ${source} ${destination}`.toLowerCase().includes(search.trim().toLowerCase()),
    )
    .filter(chosen(FILTERS, 'show'))
    .sort(chosen(ORDERS, 'order'));
  // An action never touches a job that the search or the filter hides.
  const selected = shown.filter(({ id }) => selectedIds.has(id));
  const checkbox = (label: string, group: readonly ShownJob[]): VNode => {
    const isChecked = group.length > 0 && group.every(({ id }) => selectedIds.has(id));
    const others = selected.filter((job) => !group.includes(job));
    const toggle = (): void => setSelectedIds(new Set([...others, ...(isChecked ? [] : group)].map(({ id }) => id)));
    return <input type="checkbox" aria-label={`Select ${label}`} checked={isChecked} onChange={toggle} />;
  };
  const menu = (label: string, name: string, choices: Choices<unknown>): VNode => (
    <select
      aria-label={label}
      value={query.get(name) ?? ''}
      onChange={({ currentTarget }) => setQuery({ [name]: currentTarget.value })}
    >
      {Object.entries(choices).map(([value, [text]]) => (
        <option value={value}>{text}</option>
      ))}
    </select>
  );
  return (
    <section class="card" aria-label="Jobs">
      <header class="sticky">
        <h2>
          Jobs{' '}
          <span class="quiet">{shown.length === jobs.length ? jobs.length : `${shown.length} of ${jobs.length}`}</span>
        </h2>
        <input
          type="search"
          aria-label="Search"
          placeholder="Name or path"
          value={search}
          onInput={({ currentTarget }) => setQuery({ search: currentTarget.value })}
        />
        {menu('Show', 'show', FILTERS)}
        {menu('Order', 'order', ORDERS)}
        {selected.length > 0 && (
          <div class="selection">
            <strong>{formatCount(selected.length, 'job')} selected</strong>
            <JobActions jobs={selected} onChange={onChange} />
          </div>
        )}
      </header>
      <table class={readOnly ? 'jobs' : 'jobs selectable'}>
        <thead>
          <tr>
            {!readOnly && <th class="select">{checkbox('all', shown)}</th>}
            {['Job', 'State', 'Progress', 'Rate', 'Time left'].map((title) => (
              <th>{title}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {shown.map((job) => (
            <tr key={job.id}>
              {!readOnly && <td class="select">{checkbox(job.name, [job])}</td>}
              <JobCells job={job} />
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}

function JobCells({ job }: { job: ShownJob }): VNode {
  const { limitBytesPerSecond: limit, maxFilesPerSecond, priority } = job;
  // The verdict's whole text would be cut off before its advice.
  const advice = job.sourceMayBeDeleted ? 'the source may be deleted' : 'keep the source';
  const verdict = job.verdict === 'unchecked' ? undefined : `${job.verdict}; ${advice}`;
  const note = job.cause ?? (job.waitsFor ? `waits for ${BOTTLENECKS[job.waitsFor]}` : (verdict ?? job.warnings[0]));
  const limits = [
    limit !== null && formatRate(limit),
    maxFilesPerSecond !== null && `${formatNumber(maxFilesPerSecond)} files/s`,
  ].filter(Boolean);
  return (
    <>
      <td class="job">
        <a class="clipped" href={jobAddress(job.name)} title={job.name}>
          {job.name}
        </a>
        <small class="clipped" title={`${job.source} → ${job.destination}`}>
          {job.source} → {job.destination}
        </small>
      </td>
      <td class="state">
        <Badge tone={toneOf(job)}>{stateText(job)}</Badge>{' '}
        {priority !== 'NORMAL' && <Badge tone="calm">{priority}</Badge>}
        <small class="clipped" title={note}>
          {note}
        </small>
      </td>
      <td class="progress">
        <Progress job={job} />
      </td>
      <td class="figure">
        {isCopying(job) && formatRate(job.bytesPerSecond)}
        <small>{isUnfinished(job) && limits.length > 0 && `limit ${limits.join(', ')}`}</small>
      </td>
      <td class="figure">
        {isCopying(job) && job.secondsLeft !== null && formatDuration(job.secondsLeft)}
        <small>
          {job.nextRunAt !== null && !job.held && `next run ${timeText(job.nextRunAt).replace(/:\d\d /, ' ')}`}
        </small>
      </td>
    </>
  );
}

export function Progress({ job }: { job: ShownJob }): VNode {
  const { files, bytes } = job;
  return (
    <>
      <div class="share">
        <Bar fraction={percentDone(job) / 100} tone={toneOf(job)} />
        {percentDone(job)}%
      </div>
      <small>
        {formatNumber(files.transferred + files.skipped)} of {formatNumber(files.total)}
        {job.runState === 'running' && !job.scanFinished && '+'} files, {formatBytes(bytes.transferred + bytes.partial)}{' '}
        of {formatBytes(bytes.total)}
      </small>
    </>
  );
}
