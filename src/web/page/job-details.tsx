// The dialog for one job. It shows the job's runs, its failures by cause, and its reports.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatBytes, formatCount, formatDuration, formatNumber } from '../../model/units.ts';
import type { JobJson } from '../../output/status/json-types.ts';
import { skipsText, verificationsText } from '../../output/status/shared-text.ts';
import { download, useQuery } from './client.ts';
import { Controls } from './controls.tsx';
import { Badge, Dialog, MessageList, timeText, toneOf } from './parts.tsx';

const SHOWN_RUNS = 50;
const TONES = { running: 'busy', succeed: 'good', failed: 'bad' } as const;

interface RunJson extends Pick<JobJson, 'run' | 'state' | 'files' | 'bytes'> {
  readonly startedAt: string;
  readonly endedAt: string | null;
}

interface Props {
  readonly job: JobJson;
  readonly readOnly: boolean;
  onChange(): void;
  onClose(): void;
}

export function JobDetails({ job, readOnly, onChange, onClose }: Props): VNode {
  const [shownReport, setShownReport] = useState<number | 'full'>();
  const version = `${job.run} ${job.runState}`;
  const { data, error } = useQuery<{ runs: RunJson[] }>(`jobs/${job.id}/runs`, { version });
  // The counts of the current run come from the status, which is polled.
  const runs =
    data?.runs.map((run) => (run.run === job.run ? { ...run, files: job.files, bytes: job.bytes } : run)) ?? [];
  const hasFailures = job.files.failed > 0 || job.outstandingRuns > 0;
  const details = {
    Phase: (
      <>
        <Badge tone={toneOf(job)}>{job.phase === 'finished' ? job.state : job.phase}</Badge> {job.cause}
      </>
    ),
    Verdict: job.phase === 'finished' ? job.verdictText : undefined,
    'Closing check':
      job.runState === 'running' && job.closingCheck
        ? `${formatCount(job.closingCheck.files, 'file')} compared`
        : undefined,
    From: job.source,
    To: job.destination,
    Verified: verificationsText(job),
    Skipped: skipsText(job),
    Trashed: job.files.trashed > 0 ? formatCount(job.files.trashed, 'file') : undefined,
    'Next run': timeText(job.nextRunAt),
  };
  return (
    <Dialog title={job.name} onClose={onClose}>
      <dl>
        {Object.entries(details).map(
          ([name, value]) =>
            value && (
              <>
                <dt>{name}</dt>
                <dd>{value}</dd>
              </>
            ),
        )}
      </dl>
      <MessageList warnings={job.warnings} errors={error && [error.message]} />
      {!readOnly && <Controls jobs={[job]} onChange={onChange} />}
      {hasFailures && !readOnly && <Failures jobId={job.id} version={version} />}
      {readOnly && (
        <p class="note calm">
          File names and reports need <code>httpToken</code> in <code>sys.properties</code>.
        </p>
      )}
      <h3>
        Runs{' '}
        {runs.length > 1 && !readOnly && (
          <button class="link" onClick={() => setShownReport('full')}>
            Report of all runs
          </button>
        )}
      </h3>
      {shownReport && <Report key={shownReport} path={`jobs/${job.id}/reports/${shownReport}`} />}
      <div class="scroll">
        <table>
          <thead>
            <tr>
              {['Run', 'Started', 'Took', 'State', 'Transferred', 'Skipped', 'Failed', 'Bytes', ''].map((title) => (
                <th>{title}</th>
              ))}
            </tr>
          </thead>
          <tbody>
            {runs
              .slice(-SHOWN_RUNS)
              .reverse()
              .map(({ run, startedAt, endedAt, state, files, bytes }) => (
                <tr key={run}>
                  <td>{run}</td>
                  <td>{timeText(startedAt)}</td>
                  <td>
                    {endedAt === null ? '–' : formatDuration((Date.parse(endedAt) - Date.parse(startedAt)) / 1000)}
                  </td>
                  <td>
                    <Badge tone={TONES[state]}>{state}</Badge>
                  </td>
                  {[files.transferred, files.skipped, files.failed].map((count) => (
                    <td>{formatNumber(count)}</td>
                  ))}
                  <td>{formatBytes(bytes.transferred)}</td>
                  <td>
                    {!readOnly && (
                      <button class="link" onClick={() => setShownReport(run)}>
                        Report
                      </button>
                    )}
                  </td>
                </tr>
              ))}
          </tbody>
        </table>
      </div>
    </Dialog>
  );
}

function Failures({ jobId, version }: { jobId: string; version: string }): VNode {
  type Group = { cause: string; remedy: string; count: number; examples: string[] };
  const { data, error } = useQuery<{ groups: Group[] }>(`jobs/${jobId}/errors`, { version });
  return (
    <>
      <h3>Outstanding failures, by cause</h3>
      <MessageList errors={error && [error.message]} />
      {data?.groups.map(({ cause, remedy, count, examples }) => (
        <div class="note bad">
          <strong>
            {formatNumber(count)} × {cause}
          </strong>
          <pre>
            {[
              ...examples,
              ...(count > examples.length ? [`and ${formatNumber(count - examples.length)} more`] : []),
            ].join('\n')}
          </pre>
          What to do: {remedy}
        </div>
      ))}
    </>
  );
}

function Report({ path }: { path: string }): VNode {
  const { data, error } = useQuery<{
    run: number | 'full';
    complete: boolean;
    lists: { file: string; rows: number }[];
  }>(path);
  const [downloadError, setDownloadError] = useState<Error>();
  const link = (file: string, label: string): VNode => (
    <button onClick={() => download(`${path}/${file}`).catch(setDownloadError)}>{label}</button>
  );
  const failure = error ?? downloadError;
  if (failure) return <MessageList errors={[failure.message]} />;
  if (data === undefined) return <p class="note calm">Writing the report…</p>;
  return (
    <div class="note calm downloads">
      <strong>
        {data.run === 'full' ? 'All runs' : `Run ${data.run}`}
        {!data.complete && ', not complete'}
      </strong>
      {link('summary.json', 'summary.json')}
      {data.lists.map(({ file, rows }) => link(file, `${file.split('/')[0]}, ${formatCount(rows, 'row')}`))}
    </div>
  );
}
