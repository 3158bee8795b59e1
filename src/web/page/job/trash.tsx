import type { VNode } from 'preact';
import { formatBytes, formatCount, formatNumber } from '../../../model/units.ts';
import type { JobJson } from '../../../output/status/json-types.ts';
import { useCommand, useQuery } from '../client.ts';
import { ActionButton, Card, MessageList, QueryState } from '../parts.tsx';

interface Amount {
  readonly files: number;
  readonly bytes: number;
}

interface TrashJson extends Amount {
  readonly runs: readonly (Amount & { readonly run: number; readonly place: string })[];
  readonly errors: readonly string[];
}

export function Trash({ job }: { job: JobJson }): VNode {
  const query = useQuery<TrashJson>(`jobs/${job.id}/trash`, { version: `${job.run} ${job.runState}` });
  const command = useCommand<Amount>();
  const { runs: parts = [], files = 0, bytes = 0, errors } = query.data ?? {};
  const buttons = (amount: Amount, run?: number): VNode => {
    const text = `${formatCount(amount.files, 'file')} (${formatBytes(amount.bytes)})`;
    const act = (action: string) => () =>
      command.send(`jobs/${job.id}/trash/${action}`, { run, files: amount.files }).then(query.refresh);
    const restore = { title: `Put ${text} back?`, text: 'No file at the destination is replaced.', answer: 'Put back' };
    const empty = {
      title: `Delete ${text} for good?`,
      text: 'They may be the only copies. This cannot be undone.',
      answer: 'Delete for good',
    };
    return (
      <div class="actions">
        <ActionButton
          label={run === undefined ? 'Put all back' : 'Put back'}
          question={restore}
          isDisabled={command.isBusy}
          onAct={act('restore')}
        />
        <ActionButton
          label={run === undefined ? 'Empty the trash' : 'Delete'}
          question={empty}
          isDisabled={command.isBusy}
          onAct={act('empty')}
        />
      </div>
    );
  };
  return (
    <Card title="Trash" tools={files > 0 && buttons({ files, bytes })}>
      <div class="body">
        <QueryState query={query} busyText="Listing the trash…" />
        <MessageList
          errors={[...(errors ?? []), ...(command.reply?.errors ?? [])]}
          warnings={command.reply?.warnings}
        />
        {command.isBusy && <p class="quiet">Working…</p>}
        {query.data && files === 0 && errors?.length === 0 && <p class="quiet">The trash is empty.</p>}
      </div>
      <div class="scroll">
        <table>
          <tbody>
            {[...new Set(parts.map(({ run }) => run))].map((run) => {
              // A run has a part in each destination folder.
              const ofRun = parts.filter((part) => part.run === run);
              const sum = (field: keyof Amount): number => ofRun.reduce((total, part) => total + part[field], 0);
              return (
                <tr key={run}>
                  <td>Run {run}</td>
                  <td>
                    {formatNumber(sum('files'))} files, {formatBytes(sum('bytes'))}
                  </td>
                  <td class="path quiet">{ofRun.map(({ place }) => place).join(', ')}</td>
                  <td>{buttons({ files: sum('files'), bytes: sum('bytes') }, run)}</td>
                </tr>
              );
            })}
          </tbody>
        </table>
      </div>
    </Card>
  );
}
