// The view of one job.

import type { VNode } from 'preact';
import { formatCount, formatDuration, formatRate } from '../../../model/units.ts';
import { notKeptText, skipsText, verificationsText } from '../../../output/status/shared-text.ts';
import { JobSurvey } from '../form/survey-form.tsx';
import { JobActions } from '../job-actions.tsx';
import { isCopying, stateText, toneOf, type ShownJob } from '../job-state.ts';
import { Progress } from '../job-table.tsx';
import { Badge, Card, MessageList, timeText } from '../parts.tsx';
import { jobAddress } from '../route.ts';
import { Decision } from './decision.tsx';
import { Failures } from './failures.tsx';
import { Files } from './files.tsx';
import { Runs } from './runs.tsx';
import { Settings } from './settings.tsx';
import { Trash } from './trash.tsx';

const TABS = { status: 'Status', files: 'Files', trash: 'Trash', settings: 'Settings', survey: 'Survey' };

interface Props {
  readonly job: ShownJob;
  readonly tab: string | undefined;
  readonly query: URLSearchParams;
  readonly readOnly: boolean;
  onChange(): void;
}

export function JobPage({ job, tab = 'status', query, readOnly, onChange }: Props): VNode {
  const views: Readonly<Record<string, VNode>> = {
    files: <Files job={job} query={query} />,
    trash: <Trash job={job} />,
    settings: <Settings job={job} onChange={onChange} />,
    survey: <JobSurvey job={job} />,
  };
  return (
    <>
      <header class="title">
        <h2>{job.name}</h2>
        <Badge tone={toneOf(job)}>{stateText(job)}</Badge>
        {!readOnly && (
          <div class="tabs">
            {Object.entries(TABS).map(([name, label]) => (
              <a
                href={jobAddress(job.name, name === 'status' ? undefined : name)}
                aria-current={name === tab ? 'page' : undefined}
              >
                {label}
              </a>
            ))}
          </div>
        )}
      </header>
      {(!readOnly && Object.hasOwn(views, tab) && views[tab]) || (
        <>
          {job.phase === 'finished' && <Verdict job={job} />}
          {!readOnly && job.decision !== null && <Decision key={job.cause} job={job} onChange={onChange} />}
          <Card title="Status">
            <div class="body">
              <Details job={job} />
              <MessageList warnings={job.warnings} />
              {readOnly ? (
                <p class="note calm">
                  File names and reports need <code>httpToken</code> in <code>sys.properties</code>.
                </p>
              ) : (
                <JobActions jobs={[job]} onChange={onChange} />
              )}
            </div>
          </Card>
          {!readOnly && job.hasFailures && <Failures job={job} />}
          <Runs job={job} readOnly={readOnly} />
        </>
      )}
    </>
  );
}

function Verdict({ job: { sourceMayBeDeleted, verdict, verdictText, state } }: { job: ShownJob }): VNode {
  const tone = (sourceMayBeDeleted && 'good') || (verdict === 'differs' || state === 'failed' ? 'bad' : 'warn');
  return (
    <section class={`note verdict ${tone}`} aria-label="Verdict">
      <strong>{sourceMayBeDeleted ? 'The source may be deleted' : 'Keep the source'}</strong>
      <p>{verdictText}</p>
    </section>
  );
}

function Details({ job }: { job: ShownJob }): VNode {
  const { closingCheck, secondsLeft, lagSeconds } = job;
  const details = {
    Cause: job.decision === null && job.cause,
    From: job.source,
    To: job.destination,
    Progress: job.run > 0 && <Progress job={job} />,
    Rate:
      isCopying(job) &&
      formatRate(job.bytesPerSecond) + (secondsLeft === null ? '' : `, about ${formatDuration(secondsLeft)} left`),
    Lag: lagSeconds !== null && formatDuration(lagSeconds),
    'Closing check':
      job.runState === 'running' && closingCheck && `${formatCount(closingCheck.files, 'file')} compared`,
    Verified: verificationsText(job),
    Skipped: skipsText(job),
    'Not kept': notKeptText(job),
    Trashed: job.files.trashed > 0 && formatCount(job.files.trashed, 'file'),
    'Next run': !job.held && job.nextRunAt && timeText(job.nextRunAt),
  };
  return (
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
  );
}
