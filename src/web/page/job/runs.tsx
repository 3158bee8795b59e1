// A job's runs, and their reports.

import { Fragment, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatBytes, formatCount, formatDuration, formatNumber } from '../../../model/units.ts';
import type { RunJson, SummaryJson } from '../../../output/reports/json-types.ts';
import { SIGN_OFF, SUMMARY } from '../../../output/reports/names.ts';
import type { JobJson } from '../../../output/status/json-types.ts';
import { useQuery } from '../client.ts';
import { Badge, Card, DownloadButton, QueryState, timeText } from '../parts.tsx';
import { jobAddress } from '../route.ts';

const FIRST_SHOWN_RUNS = 20;
const TITLES = ['Run', 'Planned', 'Took', 'State', 'Transferred', 'Skipped', 'Failed', 'Bytes', ''];
const RESOLUTIONS = {
  superseded: 'mended since',
  delegated: 'mended by another job',
  dismissed: 'dismissed',
  withdrawn: 'no longer selected',
};

export function Runs({ job, readOnly }: { job: JobJson; readOnly: boolean }): VNode {
  /** `presses` makes each press of a button write the report afresh. */
  const [report, setReport] = useState<{ of: number | 'full'; presses: number }>();
  const [showsAll, setShowsAll] = useState(false);
  const version = `${job.run} ${job.runState} ${job.state} ${job.outstandingRuns} ${job.hasFailures}`;
  const query = useQuery<{ runs: RunJson[] }>(`jobs/${job.id}/runs`, { version });
  // The counts of the current run come from the status, which is polled.
  const runs =
    query.data?.runs.map((run) => (run.run === job.run ? { ...run, files: job.files, bytes: job.bytes } : run)) ?? [];
  const reportButton = (of: number | 'full', label: string): VNode => (
    <button class="link" onClick={() => setReport({ of, presses: (report?.presses ?? 0) + 1 })}>
      {label}
    </button>
  );
  const reportOf = (of: number | 'full'): VNode | false =>
    report?.of === of && <Report key={`${report.presses} ${version}`} path={`jobs/${job.id}/reports/${of}`} />;
  return (
    <Card title="Runs" tools={runs.length > 1 && !readOnly && reportButton('full', 'Report of all runs')}>
      <div class="body">
        <QueryState query={query} busyText="Reading the runs…" />
        {reportOf('full')}
      </div>
      <div class="scroll">
        <table>
          <thead>
            <tr>
              {TITLES.map((title) => (
                <th>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {runs
              .slice(showsAll ? 0 : -FIRST_SHOWN_RUNS)
              .reverse()
              .map((run) => (
                <Fragment key={run.run}>
                  <tr>
                    <RunCells {...run} />
                    <td>
                      {!readOnly && (
                        <>
                          <a href={`${jobAddress(job.name, 'files')}?run=${run.run}`}>Changes</a>{' '}
                          {reportButton(run.run, 'Report')}
                        </>
                      )}
                    </td>
                  </tr>
                  {report?.of === run.run && (
                    <tr>
                      <td colSpan={TITLES.length}>{reportOf(run.run)}</td>
                    </tr>
                  )}
                </Fragment>
              ))}
          </tbody>
        </table>
      </div>
      {!showsAll && runs.length > FIRST_SHOWN_RUNS && (
        <div class="body">
          <button onClick={() => setShowsAll(true)}>Show all {formatCount(runs.length, 'run')}</button>
        </div>
      )}
    </Card>
  );
}

function RunCells({ run, plannedAt, startedAt, endedAt, state, resolution, files, bytes }: RunJson): VNode {
  const failedTone = resolution === null ? 'bad' : 'calm';
  return (
    <>
      <td>{run}</td>
      <td title={`Started ${timeText(startedAt!)}`}>{timeText(plannedAt!)}</td>
      <td>{endedAt !== null && formatDuration((Date.parse(endedAt) - Date.parse(startedAt!)) / 1000)}</td>
      <td>
        <Badge tone={state === 'failed' ? failedTone : state === 'succeed' ? 'good' : 'busy'}>
          {state}
          {state === 'failed' && resolution !== null && `, ${RESOLUTIONS[resolution]}`}
        </Badge>
      </td>
      {[files.transferred, files.skipped, files.failed].map((count) => (
        <td>{formatNumber(count)}</td>
      ))}
      <td>{formatBytes(bytes.transferred)}</td>
    </>
  );
}

function Report({ path }: { path: string }): VNode {
  const query = useQuery<SummaryJson>(path);
  const { data } = query;
  if (data === undefined) return <QueryState query={query} busyText="Writing the report…" />;
  return (
    <div class="note calm actions downloads">
      <strong>
        {data.run === 'full' ? 'All runs' : `Run ${data.run}`}: {data.state}
        {!data.complete && `; ${data.completeText}`}
      </strong>
      <DownloadButton path={`${path}/${SIGN_OFF}`} label="Sign-off page" />
      <DownloadButton path={`${path}/${SUMMARY}`} label={SUMMARY} />
      {data.lists.map(({ file, rows }) => (
        <DownloadButton path={`${path}/${file}`} label={`${file.split('/')[0]}, ${formatCount(rows, 'row')}`} />
      ))}
    </div>
  );
}
