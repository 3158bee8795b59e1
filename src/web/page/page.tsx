// The dashboard. Preact sets all that it is given as text, so no name becomes markup.

import { render, type VNode } from 'preact';
import { useState } from 'preact/hooks';
import { formatBytes, formatNumber, formatRate } from '../../model/units.ts';
import type { JobJson } from '../../output/status/shapes.ts';
import type { Overview } from '../api-types.ts';
import { Chart } from './chart.tsx';
import { hasToken, keepToken, Refusal, useReading } from './client.ts';
import { JobDetails } from './job-details.tsx';
import { JobTable } from './job-table.tsx';
import { Machines } from './machines.tsx';
import { NewJob } from './new-job.tsx';
import { Card, MessageList } from './parts.tsx';

function Page(): VNode {
  const { answer: overview, error, again } = useReading<Overview>('status', 1500);
  const [openId, open] = useState<string>();
  const [isAdding, setAdding] = useState(false);
  const needsToken = error instanceof Refusal && error.status === 401;
  const trouble = error instanceof Refusal ? error.message : 'The tracker does not answer, so these figures are old.';
  const opened = overview?.jobs.find(({ id }) => id === openId);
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
          <SignIn onToken={again} />
        ) : (
          <MessageList warnings={overview?.warnings} errors={error && [trouble]} />
        )}
        {overview && !needsToken && (
          <>
            <Totals jobs={overview.jobs} />
            <Chart />
            <JobTable jobs={overview.jobs} readOnly={overview.readOnly} onOpen={open} onChange={again} />
            <Machines daemons={overview.daemons} pools={overview.pools} />
            {opened && (
              <JobDetails job={opened} readOnly={overview.readOnly} onChange={again} onClose={() => open(undefined)} />
            )}
            {isAdding && <NewJob onSubmitted={again} onClose={() => setAdding(false)} />}
          </>
        )}
      </main>
    </>
  );
}

function Totals({ jobs }: { jobs: readonly JobJson[] }): VNode {
  const sum = (of: (job: JobJson) => number): number => jobs.reduce((total, job) => total + of(job), 0);
  const needy = sum((job) => Number(job.state === 'failed' || job.phase === 'interrupted' || job.files.failed > 0));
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
        <strong class={needy > 0 ? 'alarm' : ''}>{needy}</strong>
      </div>
    </div>
  );
}

function SignIn({ onToken }: { onToken(): void }): VNode {
  const submit = (event: SubmitEvent): void => {
    event.preventDefault();
    keepToken(String(new FormData(event.currentTarget as HTMLFormElement).get('token')).trim());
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
