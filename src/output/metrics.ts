// The status, for Prometheus. Each scrape is made afresh, so a job's series end with its `clean`.

import { Gauge, Registry } from 'prom-client';
import { ROLES } from '../model/member.ts';
import type { JobJson, StatusJson } from './status/shapes.ts';

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

type Series = [labels: Record<string, string>, value: number | null];

export function metricsOf({ jobs, daemons, pools }: StatusJson): Promise<string> {
  const registry = new Registry();
  const add = (name: string, help: string, series: readonly Series[]): void => {
    const labelNames = Object.keys(series[0]?.[0] ?? {});
    if (series.length === 0) return;
    const gauge = new Gauge({ name: `ferry_${name}`, help, labelNames, registers: [registry] });
    for (const [labels, value] of series) if (value !== null) gauge.set(labels, value);
  };
  // Prometheus keeps the label `job` for itself.
  const each = (valueOf: (job: JobJson) => number | null): Series[] =>
    jobs.map((job) => [{ name: job.name }, valueOf(job)]);
  const by = (label: string, countsOf: (job: JobJson) => Readonly<Record<string, number>>): Series[] =>
    jobs.flatMap((job) =>
      Object.entries(countsOf(job)).map(([key, count]): Series => [{ name: job.name, [label]: key }, count]),
    );

  add(
    'job_state',
    '1 for the state that the job is in',
    by('state', ({ state }) => ({ running: 0, succeed: 0, failed: 0, [state]: 1 })),
  );
  add(
    'job_phase',
    '1 for the phase that the job is in',
    by('phase', ({ phase }) => ({ [phase]: 1 })),
  );
  add(
    'job_run',
    'The number of its current run, which the other series are of',
    each(({ run }) => run),
  );
  add(
    'job_files',
    'Files',
    by('kind', ({ files }) => files),
  );
  add(
    'job_bytes',
    'Bytes',
    by('kind', ({ bytes }) => bytes),
  );
  add(
    'job_tasks',
    'Tasks',
    by('state', ({ tasks }) => tasks),
  );
  add(
    'job_bytes_per_second',
    'The rate over 10 s',
    each((job) => job.bytesPerSecond),
  );
  add(
    'job_limit_bytes_per_second',
    'The limit in force, if there is one',
    each((job) => job.limitBytesPerSecond),
  );
  add(
    'job_seconds_left',
    'The time left, once it is known',
    each((job) => job.secondsLeft),
  );
  add(
    'daemons',
    'Daemons that are alive',
    ROLES.map((role) => [{ role }, daemons.filter((one) => one.role === role && one.alive).length]),
  );
  add(
    'pool_up',
    '1 if the pool is mounted and has room',
    pools.map(({ path, state }) => [{ path }, Number(state === 'ok')]),
  );
  add(
    'pool_free_bytes',
    'Free space',
    pools.map(({ path, freeBytes }) => [{ path }, freeBytes]),
  );
  add(
    'pool_size_bytes',
    'All space',
    pools.map(({ path, totalBytes }) => [{ path }, totalBytes]),
  );
  return registry.metrics();
}
