// A job's settings: the keys that `update` may change as a form, and all of them as a job file.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { type JobJson, type SettingsJson } from '../../../output/status/json-types.ts';
import { useCommand, useQuery } from '../client.ts';
import { fieldsOf, textsOf, useKeys, type Texts } from '../form/fields.ts';
import { FormFooter, KeyForm } from '../form/key-form.tsx';
import { Card, QueryState } from '../parts.tsx';

export function Settings({ job, onChange }: { job: JobJson; onChange(): void }): VNode {
  const keys = useKeys();
  const query = useQuery<SettingsJson>(`jobs/${job.id}/settings`);
  const command = useCommand();
  const [edits, setEdits] = useState<Texts>({});
  if (query.data === undefined || keys === undefined)
    return <QueryState query={query} busyText="Reading the settings…" />;

  const inForce = textsOf(query.data, keys);
  const changed = Object.fromEntries(Object.entries(edits).filter(([name, text]) => text !== (inForce[name] ?? '')));
  const hasEnded = job.state === 'succeed';
  const save = async (): Promise<void> => {
    const reply = await command.send(`jobs/${job.id}/${hasEnded ? 'finish' : 'update'}`, {
      keys: fieldsOf(changed, keys),
    });
    if (reply.errors.length > 0) return;
    setEdits({});
    query.refresh();
    onChange();
  };
  const onEdit = (name: string, text: string): void => {
    setEdits((earlier) => ({ ...earlier, [name]: text }));
    command.reset();
  };
  const copyLink = (
    <a class="button" href={`#/new/${job.name}`}>
      Copy as new
    </a>
  );
  return (
    <>
      <Card title="Settings in force" tools={copyLink}>
        <div class="body">
          <pre class="paths">{query.data.config}</pre>
        </div>
      </Card>
      <p class="quiet">
        A job that has begun can change the keys below. An emptied field takes its default. To change any other key,
        choose Copy as new, and keep the name.
      </p>
      <KeyForm
        keys={keys.filter(({ live }) => live !== null)}
        texts={{ ...inForce, ...edits }}
        keptSecrets={query.data.secretKeys}
        mistakes={command.reply?.mistakes}
        onEdit={onEdit}
      />
      <FormFooter reply={command.reply}>
        <span class="quiet">{Object.keys(changed).length > 0 && `Changed: ${Object.keys(changed).join(', ')}`}</span>
        <button class="primary" disabled={command.isBusy || Object.keys(changed).length === 0} onClick={save}>
          {hasEnded ? 'Save, and make one more last run' : 'Save'}
        </button>
      </FormFooter>
    </>
  );
}
