// The buttons that steer one job, or all the selected jobs. Each sends one request, whatever the number of jobs.

import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import type { BulkJobAction } from '../../app/api/action-types.ts';
import { formatCount } from '../../model/units.ts';
import type { JobJson } from '../../output/status/json-types.ts';
import { useCommand } from './client.ts';
import { isUnfinished } from './job-state.ts';
import { LimitsForm } from './limits-form.tsx';
import { ActionButton, MessageList, type Question } from './parts.tsx';

interface Button {
  readonly label: string;
  readonly action: BulkJobAction;
  readonly appliesTo: (job: JobJson) => boolean;
  /** `subject` is a job's name, or the number of jobs. */
  readonly ask?: (subject: string, jobs: readonly JobJson[]) => Question;
}

const filesOf = (jobs: readonly JobJson[]): string =>
  formatCount(
    jobs.reduce((sum, { files }) => sum + files.total, 0),
    'file',
  );

function recopyWarning(jobs: readonly JobJson[]): string {
  const recopying = jobs.filter(({ incremental }) => !incremental);
  if (recopying.length === 0) return 'The run copies what has changed since the last one.';
  return (
    `${formatCount(recopying.length, 'job')} of these will copy everything again (${filesOf(recopying)} last time), and may replace ` +
    'copies that have been edited since. To copy only what has changed, use Finish.'
  );
}

const BUTTONS: readonly Button[] = [
  { label: 'Start', action: 'resume', appliesTo: (job) => job.held && job.phase === 'created' },
  { label: 'Pause', action: 'pause', appliesTo: (job) => isUnfinished(job) && !job.held },
  { label: 'Resume', action: 'resume', appliesTo: (job) => job.held && job.phase === 'paused' },
  {
    label: 'Retry',
    action: 'retry',
    appliesTo: (job) =>
      job.hasFailures &&
      !job.cancelled &&
      (job.decision !== 'stale-files' || job.files.failed + job.outstandingRuns > 0),
  },
  { label: 'Run now', action: 'trigger', appliesTo: (job) => job.waitingFor === 'schedule' },
  {
    label: 'Run again',
    action: 'trigger',
    appliesTo: (job) => job.phase === 'finished',
    ask: (subject, jobs) => ({ title: `Run ${subject} again?`, text: recopyWarning(jobs), answer: 'Run again' }),
  },
  {
    label: 'Finish',
    action: 'finish',
    appliesTo: (job) => job.run > 0 && !job.cancelled && job.phase !== 'deleting',
    ask: (subject) => ({
      title: `Finish ${subject}?`,
      text: 'This is the cut-over. Stop all writers to the source first. One last run copies what has changed, compares both sides, and gives a verdict. No scheduled run follows it.',
      answer: 'Finish',
    }),
  },
  {
    label: 'Cancel',
    action: 'cancel',
    appliesTo: isUnfinished,
    ask: (subject) => ({
      title: `Cancel ${subject}?`,
      text: 'A cancelled job ends as failed, and cannot be resumed or retried. Its finished copies stay, and its unfinished ones are removed.',
      answer: `Cancel ${subject}`,
    }),
  },
  {
    label: 'Remove',
    action: 'clean',
    appliesTo: () => true,
    ask: (subject, jobs) => ({
      title: `Remove ${subject}?`,
      text:
        `ferry forgets the record of ${filesOf(jobs)}, so a new job would copy them again. The copies, the trash, the logs and the reports stay.` +
        (jobs.some(isUnfinished)
          ? ` This also cancels ${formatCount(jobs.filter(isUnfinished).length, 'unfinished job')}.`
          : ''),
      answer: `Remove ${subject}`,
    }),
  },
];

export function JobActions({ jobs, onChange }: { jobs: readonly JobJson[]; onChange(): void }): VNode {
  const command = useCommand();
  const { reply, reset, isBusy } = command;
  const selection = jobs.map(({ id }) => id).join();
  useEffect(() => reset, [selection, reset]);
  const send = async (action: BulkJobAction, targets: readonly JobJson[], options?: object): Promise<void> => {
    await command.send(`actions/${action}`, { jobs: targets.map(({ id }) => id), ...options });
    onChange();
  };
  const changeable = jobs.filter(({ state }) => state !== 'succeed');
  return (
    <div class="controls">
      <div class="actions">
        {BUTTONS.map(({ label, action, appliesTo, ask }) => {
          const targets = jobs.filter(appliesTo);
          const subject = targets.length === 1 ? `the job ${targets[0]!.name}` : formatCount(targets.length, 'job');
          return (
            targets.length > 0 && (
              <ActionButton
                key={label}
                label={label}
                question={ask?.(subject, targets)}
                isDisabled={isBusy}
                onAct={() => send(action, targets)}
              />
            )
          );
        })}
      </div>
      {changeable.length > 0 && (
        <LimitsForm
          key={selection}
          jobs={changeable}
          isBusy={isBusy}
          onEdit={reset}
          onApply={(keys) => send('update', changeable, { keys })}
        />
      )}
      <MessageList errors={reply?.errors} warnings={reply?.warnings} />
    </div>
  );
}
