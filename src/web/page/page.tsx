// The dashboard's root component. Preact inserts every string as text, so a file name cannot become markup.

import { render, type VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { Overview } from '../api-types.ts';
import { Chart } from './chart.tsx';
import { ApiError, hasToken, signOut, useQuery, type Query } from './client.ts';
import { NewJob } from './form/new-job.tsx';
import { SurveyForm } from './form/survey-form.tsx';
import { missingRolesOf, shownJobsOf } from './job-state.ts';
import { JobTable } from './job-table.tsx';
import { JobPage } from './job/job-page.tsx';
import { Machines } from './machines.tsx';
import { MessageList, timeText } from './parts.tsx';
import { useRoute, type Route } from './route.ts';
import { SignIn } from './sign-in.tsx';
import { Totals } from './totals.tsx';

/** A tracker that is frozen keeps its connections open, so only a timeout shows it. */
const STATUS_QUERY = { pollMs: 1500, timeoutMs: 6000 };

function Page(): VNode {
  const status = useQuery<Overview>('status', STATUS_QUERY);
  const { data: overview, error, refresh } = status;
  const route = useRoute();
  const needsToken = error instanceof ApiError && error.status === 401;
  const place = route.path.slice(0, 2).join('/');
  useEffect(() => {
    scrollTo(0, 0);
    document.title = [place.split('/').at(-1), 'ferry'].filter(Boolean).join(' - ');
  }, [place]);
  return (
    <>
      <nav>
        <a class="home" href="#/">
          <img src="icon.svg" alt="" />
          <h1>ferry</h1>
        </a>
        <span class="quiet version">{overview?.version}</span>
        {overview?.readOnly && (
          <span class="quiet">
            Read-only: set <code>httpToken</code> to make changes here
          </span>
        )}
        {overview?.readOnly === false && !needsToken && (
          <>
            <a class="button" href="#/survey">
              Survey
            </a>
            <a class="button primary" href="#/new">
              New job
            </a>
          </>
        )}
        {hasToken() && !needsToken && <button onClick={signOut}>Sign out</button>}
      </nav>
      <main>
        {needsToken ? <SignIn onSignedIn={refresh} /> : <Notices {...status} />}
        {overview && !needsToken && (
          <div class={error ? 'view outdated' : 'view'}>
            <View overview={overview} route={route} onChange={refresh} />
          </div>
        )}
      </main>
    </>
  );
}

/** Says at the top of every view why its figures cannot be taken at face value. */
function Notices({ data: overview, error, readAtMs }: Query<Overview>): VNode {
  const command = overview?.command ?? 'ferry';
  const errors: string[] = [];
  if (error !== undefined) {
    const problem =
      error instanceof ApiError
        ? `The tracker cannot read the status: ${error.message}.`
        : 'The tracker does not answer.';
    const age = readAtMs === undefined ? '' : ` These figures are from ${timeText(readAtMs)}.`;
    errors.push(
      `${problem}${age} To see why, run ${command} stat, and to start it again, ${command} stop tracker && ${command} start`,
    );
  } else if (overview !== undefined) {
    const missing = missingRolesOf(overview);
    const stoppedWorkers = overview.daemons.filter(({ role, alive }) => role === 'worker' && !alive);
    if (missing.length > 0)
      errors.push(`No ${missing.join(' and no ')} is running, so jobs cannot go on. Run ${command} start`);
    else if (stoppedWorkers.length > 0)
      errors.push(
        `The worker on ${stoppedWorkers.map(({ host }) => host).join(', ')} is not running. Run ${command} start`,
      );
  }
  return <MessageList errors={errors} warnings={overview?.warnings} />;
}

function View({ overview, route, onChange }: { overview: Overview; route: Route; onChange(): void }): VNode {
  const [page, name, tab] = route.path;
  const { readOnly, command } = overview;
  const jobs = shownJobsOf(overview);
  if (page === 'new' && !readOnly) return <NewJob key={name} templateJob={name} jobs={jobs} onSubmitted={onChange} />;
  if (page === 'survey' && !readOnly) return <SurveyForm />;
  if (page === 'jobs' && name !== undefined) {
    const job = jobs.find((each) => each.id === name || each.name.toLowerCase() === name.toLowerCase());
    if (job !== undefined)
      return <JobPage key={job.id} job={job} tab={tab} query={route.query} readOnly={readOnly} onChange={onChange} />;
    return (
      <p class="note calm">
        There is no job {name}. <a href="#/">Show all jobs</a>
      </p>
    );
  }
  return (
    <>
      <Totals jobs={jobs} />
      <Chart />
      <JobTable jobs={jobs} query={route.query} readOnly={readOnly} command={command} onChange={onChange} />
      <Machines daemons={overview.daemons} pools={overview.pools} />
    </>
  );
}

render(<Page />, document.body);
