import type { VNode } from 'preact';
import { formatNumber } from '../../../model/units.ts';
import type { JobJson } from '../../../output/status/json-types.ts';
import { useQuery } from '../client.ts';
import { Card, QueryState } from '../parts.tsx';

const POLL_MS = 5000;

interface Errors {
  readonly groups: readonly { cause: string; remedy: string; needsRetry: boolean; count: number; examples: string[] }[];
  readonly runs: readonly { run: number; cause: string | null }[];
}

export function Failures({ job }: { job: JobJson }): VNode | null {
  const query = useQuery<Errors>(`jobs/${job.id}/errors`, {
    version: `${job.run} ${job.runState} ${job.outstandingRuns}`,
    pollMs: job.runState === 'running' ? POLL_MS : undefined,
  });
  const { groups = [], runs = [] } = query.data ?? {};
  // The status gives the cause of the current run.
  const failedRuns = runs.filter(({ run, cause }) => cause !== null && run !== job.run);
  if (query.data !== undefined && groups.length + failedRuns.length === 0) return null;
  return (
    <Card title="Outstanding failures, by cause">
      <div class="body">
        <QueryState query={query} busyText="Reading the failures…" />
        {failedRuns.map(({ run, cause }) => (
          <p class="note bad">
            Run {run} itself failed: {cause}
          </p>
        ))}
        {groups.map(({ cause, remedy, needsRetry, count, examples }) => (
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
            {needsRetry && '. Then choose Retry.'}
          </div>
        ))}
      </div>
    </Card>
  );
}
