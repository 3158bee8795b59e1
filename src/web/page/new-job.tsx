// The form that checks and submits a job.

import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { PROVIDER_NAMES, STORES } from '../../config/providers.ts';
import { PRIORITIES } from '../../model/job.ts';
import type { Messages } from '../../output/commands/messages.ts';
import { change } from './client.ts';
import { Dialog, MessageList } from './parts.tsx';

const MORE = 'more';

/** The typed keys come first, so that a message's line number is theirs. */
function jobFileOf(form: HTMLFormElement): string {
  const fields = [...new FormData(form)].map(([name, value]) => [name, String(value)] as const);
  const lines = fields.flatMap(([name, value]) =>
    name === MORE || value === '' ? [] : `${name}=${value.replaceAll('\\', '\\\\')}`,
  );
  return [fields.find(([name]) => name === MORE)?.[1], ...lines].join('\n');
}

export function NewJob({ onSubmitted, onClose }: { onSubmitted(): void; onClose(): void }): VNode {
  const form = useRef<HTMLFormElement>(null);
  const [said, setSaid] = useState<Partial<Messages>>({});
  const [isBusy, setBusy] = useState(false);
  const send = async (path: 'check' | 'jobs', hold = false): Promise<void> => {
    const config = jobFileOf(form.current!);
    setBusy(true);
    setSaid({ output: [path === 'check' ? 'Looking at both ends…' : 'Submitting…'] });
    const answer = await change('POST', path, { config, hold });
    const unplaced = (messages: readonly string[]): string[] =>
      messages.map((each) => each.replace(/^input(:\d+)?: /, ''));
    setSaid({ output: answer.output, warnings: unplaced(answer.warnings), errors: unplaced(answer.errors) });
    setBusy(false);
    if (path === 'check' || answer.errors.length > 0) return;
    onSubmitted();
    if (answer.warnings.length === 0) onClose();
  };
  return (
    <Dialog title="New job" onClose={onClose}>
      <form ref={form} class="fields" onSubmit={(event) => event.preventDefault()}>
        <Field label="Name" name="jobName" hint="warehouse-2025" />
        <Choice label="Priority" name="priority" choices={PRIORITIES} chosen="NORMAL" />
        <End title="Source" side="src" />
        <End title="Destination" side="dest" />
        <Choice label="Verification" name="auditMode" choices={['simple', 'general', 'detailed']} chosen="general" />
        <Field label="Bandwidth limit" name="maxBandwidth" hint="50m or 400Mbps; none if empty" />
        <label class="wide">
          More keys, as in a job file
          <textarea name={MORE} rows={2} placeholder="isIncremental=true" />
        </label>
      </form>
      <footer>
        <MessageList {...said} />
        <fieldset class="actions" disabled={isBusy}>
          <button onClick={() => send('check')}>Check</button>
          <button onClick={() => send('jobs', true)}>Create, and hold</button>
          <button class="primary" onClick={() => send('jobs')}>
            Submit
          </button>
        </fieldset>
      </footer>
    </Dialog>
  );
}

function End({ title, side }: { title: string; side: 'src' | 'dest' }): VNode {
  const [type, setType] = useState('local');
  const isBucket = (PROVIDER_NAMES as string[]).includes(type);
  return (
    <fieldset class="end">
      <legend>{title}</legend>
      <Choice label="Store" name={`${side}Type`} choices={STORES} chosen={type} onChange={setType} />
      {type !== 'local' && (
        <Field
          label="Address"
          name={`${side}Domain`}
          hint={`${isBucket ? 'https' : type === 'hdfs' && side === 'dest' ? 'webhdfs' : type}://HOST:PORT`}
        />
      )}
      {isBucket && <Field label="Bucket" name={`${side}Bucket`} />}
      <Field
        label={isBucket ? 'Prefix' : 'Folder'}
        name={`${side}Prefix`}
        hint={isBucket ? 'data/' : '/mnt/cube1/data/'}
      />
      {type !== 'local' && <Field label={isBucket ? 'Access key' : 'User'} name={`${side}AccessKey`} />}
      {type !== 'local' && type !== 'hdfs' && (
        <Field label={isBucket ? 'Secret key' : 'Password'} name={`${side}SecretKey`} isSecret />
      )}
      {type === 'sftp' && <Field label="Host key" name={`${side}HostKey`} hint="Check shows the server's" />}
    </fieldset>
  );
}

interface Named {
  readonly label: string;
  readonly name: string;
}

function Field({ label, name, hint, isSecret }: Named & { hint?: string; isSecret?: boolean }): VNode {
  const shared = { name, placeholder: hint, spellcheck: false };
  return (
    <label>
      <span>
        {label} <code>{name}</code>
      </span>
      {isSecret ? (
        <input {...shared} type="password" autocomplete="new-password" />
      ) : (
        <input {...shared} autocomplete="off" />
      )}
    </label>
  );
}

function Choice({
  label,
  name,
  choices,
  chosen,
  onChange,
}: Named & { choices: readonly string[]; chosen: string; onChange?(choice: string): void }): VNode {
  const [value, setValue] = useState(chosen);
  const choose = (choice: string): void => {
    setValue(choice);
    onChange?.(choice);
  };
  return (
    <label>
      <span>
        {label} <code>{name}</code>
      </span>
      <select name={name} value={value} onChange={({ currentTarget }) => choose(currentTarget.value)}>
        {choices.map((choice) => (
          <option>{choice}</option>
        ))}
      </select>
    </label>
  );
}
