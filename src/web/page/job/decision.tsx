// What a job waits for the operator to decide: held deletions, stale files, another volume, or failed runs.

import type { VNode } from 'preact';
import { formatCount, formatNumber } from '../../../model/units.ts';
import type { JobJson } from '../../../output/status/json-types.ts';
import type { DeletionsJson } from '../../api-types.ts';
import { useCommand, useQuery } from '../client.ts';
import { ActionButton, Card, DownloadButton, MessageList, QueryState, type Question } from '../parts.tsx';

interface Choice {
  readonly label: string;
  readonly text: string;
  readonly action: string;
  readonly body: object;
}

const TO_TRASH = "They leave the destination's tree, and can be put back until the trash is emptied.";

function choicesOf({ decision, cause, dismissibleRuns }: JobJson, files: string): Choice[] {
  const accept = { action: 'accept', body: { cause: cause ?? '' } };
  switch (decision) {
    case 'deletions':
      return [
        { label: `Move ${files} to the trash`, text: TO_TRASH, ...accept },
        {
          label: `Keep ${files}`,
          text: 'This sets onSourceDelete=keep and onExtra=keep, so later runs move nothing to the trash either.',
          action: 'update',
          body: { keys: { onSourceDelete: 'keep', onExtra: 'keep' } },
        },
      ];
    case 'stale-files':
      return [
        {
          label: `Move ${files} to the trash`,
          text: `This sets onSourceDelete=trash. One more last run then moves all that the source no longer has. ${TO_TRASH}`,
          action: 'finish',
          body: { keys: { onSourceDelete: 'trash' } },
        },
        {
          label: `Keep ${files}`,
          text: 'One more last run leaves them, and its verdict is superset.',
          action: 'finish',
          body: { keys: { onSourceDelete: 'keep' } },
        },
      ];
    case 'volume':
      return [
        { label: 'Accept the other volume', text: 'A new run then compares all files of the job afresh.', ...accept },
      ];
    default:
      return [
        {
          label: `Dismiss ${formatCount(dismissibleRuns, 'failed run')}`,
          text: 'The destination goes without the files that failed, and the job can succeed.',
          ...accept,
        },
      ];
  }
}

export function Decision({ job, onChange }: { job: JobJson; onChange(): void }): VNode {
  const hasList = job.decision === 'deletions' || job.decision === 'stale-files';
  const list = useQuery<DeletionsJson>(hasList ? `jobs/${job.id}/deletions` : undefined);
  const command = useCommand();
  const { files = 0, paths = [] } = list.data ?? {};
  const choices = hasList && list.data === undefined ? [] : choicesOf(job, formatCount(files, 'file'));
  return (
    <Card title="This job needs a decision">
      <div class="body">
        <p class="note warn">{job.cause ?? 'An earlier run has failures that no later run has mended.'}</p>
        {hasList && <QueryState query={list} busyText="Reading the list…" />}
        {paths.length > 0 && (
          <pre class="paths">
            {[...paths, ...(files > paths.length ? [`and ${formatNumber(files - paths.length)} more`] : [])].join('\n')}
          </pre>
        )}
        <div class="actions">
          {choices.map(({ label, text, action, body }) => {
            const question: Question = { title: `${label}?`, text, answer: label };
            return (
              <ActionButton
                label={label}
                question={question}
                isDisabled={command.isBusy}
                onAct={() => command.send(`jobs/${job.id}/${action}`, body).then(onChange)}
              />
            );
          })}
          {hasList && <DownloadButton path={`jobs/${job.id}/deletions.list`} label="Download the list" />}
        </div>
        <MessageList errors={command.reply?.errors} warnings={command.reply?.warnings} />
      </div>
    </Card>
  );
}
