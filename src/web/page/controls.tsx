// What can be done to one job, or to a selection.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { PRIORITIES } from '../../model/job.ts';
import type { JobJson } from '../../output/status/shapes.ts';
import type { Messages } from '../../output/commands/messages.ts';
import { change } from './client.ts';
import { MessageList } from './parts.tsx';

const isUnfinished = ({ state }: JobJson): boolean => state === 'running';

/** Each gives the action that it means for a job, if it means any. */
const BUTTONS: Readonly<Record<string, (job: JobJson) => string | false>> = {
  Start: (job) => (job.held ? job.phase === 'created' && 'resume' : job.runState !== 'running' && 'trigger'),
  Pause: (job) => isUnfinished(job) && !job.held && 'pause',
  Resume: (job) => isUnfinished(job) && job.held && job.phase === 'paused' && 'resume',
  Retry: (job) => (job.runState === 'failed' || job.outstandingRuns > 0 || job.files.failed > 0) && 'retry',
};

export function Controls({ jobs, onChange }: { jobs: readonly JobJson[]; onChange(): void }): VNode {
  const [said, setSaid] = useState<Partial<Messages>>({});
  const [isBusy, setBusy] = useState(false);
  const send = async (calls: readonly Promise<Messages>[]): Promise<void> => {
    setBusy(true);
    const all = await Promise.all(calls);
    setSaid({ warnings: all.flatMap((each) => each.warnings), errors: all.flatMap((each) => each.errors) });
    setBusy(false);
    onChange();
  };
  const live = jobs.filter(isUnfinished);
  const update = (keys: object): Promise<void> => send(live.map(({ id }) => change('PATCH', `jobs/${id}`, keys)));
  const setLimits = (event: SubmitEvent): void => {
    event.preventDefault();
    const typed = [...new FormData(event.currentTarget as HTMLFormElement)].filter(([, value]) => value !== '');
    if (typed.length > 0) void update(Object.fromEntries(typed));
  };
  return (
    <div class="controls">
      <fieldset disabled={isBusy}>
        {Object.entries(BUTTONS).map(([label, actionFor]) => (
          <button
            disabled={!jobs.some(actionFor)}
            onClick={() =>
              send(jobs.filter(actionFor).map((job) => change('POST', `jobs/${job.id}/${actionFor(job)}`)))
            }
          >
            {label}
          </button>
        ))}
      </fieldset>
      <fieldset disabled={isBusy || live.length === 0}>
        <select
          aria-label="Priority"
          value=""
          onChange={({ currentTarget }) => update({ priority: currentTarget.value })}
        >
          <option value="" hidden>
            Priority
          </option>
          {PRIORITIES.map((priority) => (
            <option>{priority}</option>
          ))}
        </select>
        <form onSubmit={setLimits}>
          <input name="maxBandwidth" aria-label="Bandwidth" placeholder="Bandwidth: 50m, off" />
          <input name="maxFilesPerSecond" aria-label="Files a second" placeholder="Files a second" />
          <button>Set limits</button>
        </form>
      </fieldset>
      <MessageList {...said} />
    </div>
  );
}
