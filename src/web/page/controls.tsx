// The buttons and fields that steer one job, or all the selected jobs.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { PRIORITIES } from '../../model/job.ts';
import type { Messages } from '../../output/commands/messages.ts';
import type { JobJson } from '../../output/status/json-types.ts';
import { sendCommand } from './client.ts';
import { MessageList } from './parts.tsx';

const isUnfinished = ({ state }: JobJson): boolean => state === 'running';

function startAction(job: JobJson): string | false {
  if (job.held) return job.phase === 'created' && 'resume';
  return job.runState !== 'running' && 'trigger';
}

/** For each button, the API action that it sends for a job, or false if the button does not apply to that job. */
const BUTTONS: Readonly<Record<string, (job: JobJson) => string | false>> = {
  Start: startAction,
  Pause: (job) => isUnfinished(job) && !job.held && 'pause',
  Resume: (job) => isUnfinished(job) && job.held && job.phase === 'paused' && 'resume',
  Retry: (job) => (job.runState === 'failed' || job.outstandingRuns > 0 || job.files.failed > 0) && 'retry',
};

export function Controls({ jobs, onChange }: { jobs: readonly JobJson[]; onChange(): void }): VNode {
  const [messages, setMessages] = useState<Partial<Messages>>({});
  const [isBusy, setBusy] = useState(false);
  const send = async (requests: readonly Promise<Messages>[]): Promise<void> => {
    setBusy(true);
    const responses = await Promise.all(requests);
    setMessages({
      warnings: responses.flatMap((each) => each.warnings),
      errors: responses.flatMap((each) => each.errors),
    });
    setBusy(false);
    onChange();
  };
  const unfinished = jobs.filter(isUnfinished);
  const update = (keys: object): Promise<void> =>
    send(unfinished.map(({ id }) => sendCommand('PATCH', `jobs/${id}`, keys)));
  const setLimits = (event: SubmitEvent): void => {
    event.preventDefault();
    const filledFields = [...new FormData(event.currentTarget as HTMLFormElement)].filter(([, value]) => value !== '');
    if (filledFields.length > 0) void update(Object.fromEntries(filledFields));
  };
  return (
    <div class="controls">
      <fieldset disabled={isBusy}>
        {Object.entries(BUTTONS).map(([label, actionFor]) => (
          <button
            disabled={!jobs.some(actionFor)}
            onClick={() =>
              send(jobs.filter(actionFor).map((job) => sendCommand('POST', `jobs/${job.id}/${actionFor(job)}`)))
            }
          >
            {label}
          </button>
        ))}
      </fieldset>
      <fieldset disabled={isBusy || unfinished.length === 0}>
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
      <MessageList {...messages} />
    </div>
  );
}
