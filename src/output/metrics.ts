// The status in the text format of Prometheus. Each scrape has a new registry, so a job's series end when it is cleaned.

import { Gauge, Registry } from 'prom-client';
import { ROLES } from '../model/member.ts';
import type { JobJson, PoolStatus, StatusJson } from './status/json-types.ts';

export const METRICS_TYPE = Registry.PROMETHEUS_CONTENT_TYPE;

interface Sample {
  readonly labels: Record<string, string>;
  /** A sample whose value is null is left out. */
  readonly value: number | null;
}

interface Metric {
  readonly name: string;
  readonly help: string;
  readonly samplesOf: (status: StatusJson) => Sample[];
}

const METRICS: readonly Metric[] = [
  {
    name: 'ferry_job_state',
    help: '1 for the state that the job is in',
    samplesOf: perJobAndLabel('state', ({ state }) => ({ running: 0, succeed: 0, failed: 0, [state]: 1 })),
  },
  {
    name: 'ferry_job_phase',
    help: '1 for the phase that the job is in',
    samplesOf: perJobAndLabel('phase', ({ phase }) => ({ [phase]: 1 })),
  },
  {
    name: 'ferry_job_run',
    help: 'The number of its current run, which the other series are of',
    samplesOf: perJob((job) => job.run),
  },
  { name: 'ferry_job_files', help: 'Files', samplesOf: perJobAndLabel('kind', (job) => job.files) },
  { name: 'ferry_job_bytes', help: 'Bytes', samplesOf: perJobAndLabel('kind', (job) => job.bytes) },
  { name: 'ferry_job_tasks', help: 'Tasks', samplesOf: perJobAndLabel('state', (job) => job.tasks) },
  { name: 'ferry_job_bytes_per_second', help: 'The rate over 10 s', samplesOf: perJob((job) => job.bytesPerSecond) },
  {
    name: 'ferry_job_limit_bytes_per_second',
    help: 'The limit in force, if there is one',
    samplesOf: perJob((job) => job.limitBytesPerSecond),
  },
  {
    name: 'ferry_job_seconds_left',
    help: 'The time left, once it is known',
    samplesOf: perJob((job) => job.secondsLeft),
  },
  {
    name: 'ferry_daemons',
    help: 'Daemons that are alive',
    samplesOf: ({ daemons }) =>
      ROLES.map((role) => ({
        labels: { role },
        value: daemons.filter((daemon) => daemon.role === role && daemon.alive).length,
      })),
  },
  {
    name: 'ferry_pool_up',
    help: '1 if the pool is mounted and has room',
    samplesOf: perPool((pool) => Number(pool.state === 'ok')),
  },
  { name: 'ferry_pool_free_bytes', help: 'Free space', samplesOf: perPool((pool) => pool.freeBytes) },
  { name: 'ferry_pool_size_bytes', help: 'All space', samplesOf: perPool((pool) => pool.totalBytes) },
];

export function metricsOf(status: StatusJson): Promise<string> {
  const registry = new Registry();
  for (const { name, help, samplesOf } of METRICS) {
    const samples = samplesOf(status);
    if (samples[0] === undefined) continue;
    const gauge = new Gauge({ name, help, labelNames: Object.keys(samples[0].labels), registers: [registry] });
    for (const { labels, value } of samples) {
      if (value !== null) gauge.set(labels, value);
    }
  }
  return registry.metrics();
}

/** The job's label is `name`, because Prometheus reserves the label `job`. */
function perJob(valueOf: (job: JobJson) => number | null): Metric['samplesOf'] {
  return ({ jobs }) => jobs.map((job) => ({ labels: { name: job.name }, value: valueOf(job) }));
}

/** Gives one sample for each key that `countsOf` returns, with the key as the value of `label`. */
function perJobAndLabel(
  label: string,
  countsOf: (job: JobJson) => Readonly<Record<string, number>>,
): Metric['samplesOf'] {
  return ({ jobs }) =>
    jobs.flatMap((job) =>
      Object.entries(countsOf(job)).map(([key, value]) => ({ labels: { name: job.name, [label]: key }, value })),
    );
}

function perPool(valueOf: (pool: PoolStatus) => number | null): Metric['samplesOf'] {
  return ({ pools }) => pools.map((pool) => ({ labels: { path: pool.path }, value: valueOf(pool) }));
}
