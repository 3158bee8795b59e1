// The dashboard's root component. Preact inserts every string as text, so a file name cannot become markup.

import { render, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatBytes, formatNumber, formatRate } from '../../model/units.ts';
import type { JobJson } from '../../output/status/json-types.ts';
import type { Overview } from '../api-types.ts';
import { Chart } from './chart.tsx';
import { hasToken, saveToken, ApiError, useQuery } from './client.ts';
import { JobDetails } from './job-details.tsx';
import { JobTable } from './job-table.tsx';
import { Machines } from './machines.tsx';
import { NewJob } from './new-job.tsx';
import { Card, MessageList } from './parts.tsx';

function Page(): VNode {
  const { data: overview, error, refresh } = useQuery<Overview>('status', { pollMs: 1500 });
  const [openId, setOpenId] = useState<string>();
  const [isAdding, setAdding] = useState(false);
  const needsToken = error instanceof ApiError && error.status === 401;
  const errorText =
    error instanceof ApiError ? error.message : 'The tracker does not answer, so these figures are old.';
  const openJob = overview?.jobs.find(({ id }) => id === openId);
  return (
    <>
      <nav>
        <img src="icon.svg" alt="" />
        <h1>ferry</h1>
        <span class="quiet">{overview?.version}</span>
        {overview?.readOnly && (
          <span class="quiet end">
            Read-only: set <code>httpToken</code> to make changes here
          </span>
        )}
        {overview?.readOnly === false && !needsToken && (
          <button class="primary end" onClick={() => setAdding(true)}>
            New job
          </button>
        )}
      </nav>
      <main>
        {needsToken ? (
          <SignIn onToken={refresh} />
        ) : (
          <MessageList warnings={overview?.warnings} errors={error && [errorText]} />
        )}
        {overview && !needsToken && (
          <>
            <Totals jobs={overview.jobs} />
            <Chart />
            <JobTable jobs={overview.jobs} readOnly={overview.readOnly} onOpen={setOpenId} onChange={refresh} />
            <Machines daemons={overview.daemons} pools={overview.pools} />
            {openJob && (
              <JobDetails
                job={openJob}
                readOnly={overview.readOnly}
                onChange={refresh}
                onClose={() => setOpenId(undefined)}
              />
            )}
            {isAdding && <NewJob onSubmitted={refresh} onClose={() => setAdding(false)} />}
          </>
        )}
      </main>
    </>
  );
}

function Totals({ jobs }: { jobs: readonly JobJson[] }): VNode {
  const sum = (valueOf: (job: JobJson) => number): number => jobs.reduce((total, job) => total + valueOf(job), 0);
  const jobsWithProblems = sum((job) =>
    Number(job.state === 'failed' || job.phase === 'interrupted' || job.files.failed > 0),
  );
  const tiles = {
    Rate: formatRate(sum((job) => job.bytesPerSecond)),
    'Jobs copying': `${sum((job) => Number(job.phase === 'migrating'))} of ${jobs.length}`,
    'Files in the latest runs': formatNumber(sum((job) => job.files.transferred)),
    'Bytes in the latest runs': formatBytes(sum((job) => job.bytes.transferred + job.bytes.partial)),
  };
  return (
    <div class="tiles">
      {Object.entries(tiles).map(([name, value]) => (
        <div class="card">
          <small>{name}</small>
          <strong>{value}</strong>
        </div>
      ))}
      <div class="card">
        <small>Jobs that need you</small>
        <strong class={jobsWithProblems > 0 ? 'alarm' : ''}>{jobsWithProblems}</strong>
      </div>
    </div>
  );
}

function SignIn({ onToken }: { onToken(): void }): VNode {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    saveToken(String(new FormData(event.currentTarget as HTMLFormElement).get('token')).trim());
    onToken();
  };
  return (
    <form class="sign-in" onSubmit={submit}>
      <Card title="Sign in">
        <label>
          <span>
            The value of <code>httpToken</code> in <code>sys.properties</code>
          </span>
          <input name="token" type="password" required pattern="\s*[!-~]+\s*" autofocus />
        </label>
        <MessageList errors={hasToken() ? ['That is not the token.'] : []} />
        <button class="primary">Sign in</button>
      </Card>
    </form>
  );
}

render(<Page />, document.body);
