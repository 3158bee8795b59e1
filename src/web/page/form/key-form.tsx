// A form with one field for each row of the table of keys.

import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Mistake } from '../../../output/commands/messages.ts';
import type { KeyJson } from '../../api-types.ts';
import type { Reply } from '../client.ts';
import { MessageList } from '../parts.tsx';
import { applies, type Texts } from './fields.ts';

/** A store's other keys are folded away. These come in this order. */
const BASIC_STORE_KEYS = [
  'Type',
  'Domain',
  'HadoopConfDir',
  'Bucket',
  'Prefix',
  'httpListFilePath',
  'AccessKey',
  'SecretKey',
  'HostKey',
];
const SIDE_TITLES = { src: 'Source', dest: 'Destination' };

interface Props {
  readonly keys: readonly KeyJson[];
  readonly texts: Texts;
  readonly mistakes: readonly Mistake[] | undefined;
  /** The keys whose secret the job has, and keeps unless another is typed. */
  readonly keptSecrets?: readonly string[];
  onEdit(name: string, text: string): void;
}

export function KeyForm(props: Props): VNode {
  const { texts, mistakes } = props;
  const keys = props.keys.filter((key) => applies(key, texts));
  const form = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const wrongFields = [...form.current!.querySelectorAll<HTMLElement>('[aria-invalid="true"]')];
    for (const field of wrongFields) field.closest('details')?.setAttribute('open', '');
  }, [mistakes]);
  const fields = (group: readonly KeyJson[]): VNode => (
    <div class="fields">
      {group.map((key) => (
        <Field key={key.name} row={key} {...props} />
      ))}
    </div>
  );
  const folded = (title: string, group: readonly KeyJson[], className?: string): VNode | false => {
    const setCount = group.filter(({ name }) => texts[name]).length;
    return (
      group.length > 0 && (
        <details key={title} class={className}>
          <summary>
            {title} <span class="quiet">{setCount > 0 && `${setCount} set`}</span>
          </summary>
          {fields(group)}
        </details>
      )
    );
  };
  const rankOf = ({ name }: KeyJson): number => BASIC_STORE_KEYS.indexOf(name.replace(/^(src|dest)/, ''));
  const ofSection = (title: string): KeyJson[] => keys.filter(({ section }) => section === title);
  const otherSections = [...new Set(keys.map(({ section }) => section))].filter(
    (title) => title !== 'Job' && title !== 'Stores',
  );
  return (
    <div class="view" ref={form}>
      {ofSection('Job').length > 0 && <div class="card body">{fields(ofSection('Job'))}</div>}
      <div class="pair">
        {Object.entries(SIDE_TITLES).map(([side, title]) => {
          const ofSide = ofSection('Stores').filter((key) => key.side === side);
          return (
            ofSide.length > 0 && (
              <section key={side} class="card body" aria-label={title}>
                <h2>{title}</h2>
                {fields(ofSide.filter((key) => rankOf(key) >= 0).sort((a, b) => rankOf(a) - rankOf(b)))}
                {folded(
                  'More keys',
                  ofSide.filter((key) => rankOf(key) < 0),
                )}
              </section>
            )
          );
        })}
      </div>
      {otherSections.map((title) => folded(title, ofSection(title), 'card'))}
    </div>
  );
}

function Field({ row, texts, mistakes = [], keptSecrets = [], onEdit }: Props & { row: KeyJson }): VNode {
  const { name, choices, repeated, secret, meaning } = row;
  const reasons = mistakes.filter(({ key }) => key === name).map(({ reason }) => reason);
  const offeredHostKey = name.endsWith('HostKey') ? /=(SHA256:\S+)/.exec(reasons.join(' '))?.[1] : undefined;
  const attributes = {
    id: name,
    value: texts[name] ?? '',
    'aria-invalid': reasons.length > 0,
    'aria-describedby': `${name}-help`,
    onInput: ({ currentTarget }: Event) => onEdit(name, (currentTarget as HTMLInputElement).value),
  };
  const typing = {
    ...attributes,
    spellcheck: false,
    placeholder: keptSecrets.includes(name) ? 'set, and not shown' : (row.default ?? undefined),
  };
  const control = (): VNode => {
    if (repeated) return <textarea {...typing} rows={2} placeholder="One on each line" />;
    if (secret) return <input {...typing} type="password" autocomplete="new-password" />;
    if (choices === null) return <input {...typing} autocomplete="off" />;
    return (
      <select {...attributes}>
        <option value="">{row.default === null ? 'not set' : `default: ${row.default}`}</option>
        {choices.map((choice) => (
          <option>{choice}</option>
        ))}
      </select>
    );
  };
  return (
    <div class="field">
      <label for={name}>{name}</label>
      {control()}
      {reworded(reasons).map((reason) => (
        <p class="alarm">{reason}</p>
      ))}
      {offeredHostKey && <button onClick={() => onEdit(name, offeredHostKey)}>Trust this key</button>}
      <small id={`${name}-help`}>
        {meaning.split('`').map((part, index) => (index % 2 === 0 ? part : <code>{part}</code>))}
      </small>
    </div>
  );
}

/** The server calls the fields `keys`, and the pasted job file `input`. */
function reworded(lines: readonly string[] = []): string[] {
  return lines.map((line) => line.replace(/^(keys|input): /, '').replace(/\binput:(\d+)/g, 'line $1'));
}

/** Stays in view below a form, with the answer to its last request and with its buttons. */
export function FormFooter({ reply, children }: { reply: Reply | undefined; children: ComponentChildren }): VNode {
  useEffect(() => {
    document.querySelector('[aria-invalid="true"]')?.scrollIntoView({ block: 'center' });
  }, [reply]);
  return (
    <footer class="card">
      <MessageList
        errors={reworded(reply?.errors)}
        warnings={reworded(reply?.warnings)}
        output={reply?.errors.length === 0 ? reply.output : []}
      />
      <div class="actions">{children}</div>
    </footer>
  );
}
