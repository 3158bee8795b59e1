// Small components that the page's sections share.

import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Messages } from '../../output/commands/messages.ts';
import { download, type Query } from './client.ts';

/** The colour of a badge or a bar. Each is a CSS class. */
export type Tone = 'good' | 'busy' | 'warn' | 'bad' | 'calm';

interface TitledProps {
  readonly title: string;
  readonly children: ComponentChildren;
}

export function Card({ title, tools, children }: TitledProps & { tools?: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        {tools}
      </header>
      {children}
    </section>
  );
}

/** What the page asks before it does something that cannot be undone. */
export interface Question {
  readonly title: string;
  readonly text: string;
  readonly answer: string;
}

interface ActionProps {
  readonly label: string;
  readonly question?: Question;
  readonly isDisabled?: boolean;
  readonly isPrimary?: boolean;
  readonly onAct: () => unknown;
}

/** The question and the action are fixed at the click, so that an update of the page cannot change what the answer means. */
export function ActionButton({ label, question, isDisabled, isPrimary, onAct }: ActionProps): VNode {
  const [asked, setAsked] = useState<{ question: Question; onAct: () => unknown }>();
  const onClick = (): unknown => (question === undefined ? onAct() : setAsked({ question, onAct }));
  return (
    <>
      <button type="button" class={isPrimary ? 'primary' : ''} disabled={isDisabled} onClick={onClick}>
        {question === undefined ? label : `${label}…`}
      </button>
      {asked && <Confirmation {...asked} onClose={() => setAsked(undefined)} />}
    </>
  );
}

function Confirmation({
  question,
  onAct,
  onClose,
}: {
  question: Question;
  onAct: () => unknown;
  onClose: () => void;
}): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  const confirm = (): void => {
    onClose();
    onAct();
  };
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={question.title}>
      <h2>{question.title}</h2>
      <p>{question.text}</p>
      <div class="actions">
        <button type="button" onClick={onClose} autofocus>
          Go back
        </button>
        <button type="button" class="danger" onClick={confirm}>
          {question.answer}
        </button>
      </div>
    </dialog>
  );
}

/** The error of a failed download goes with the next try. */
export function DownloadButton({ path, label }: { path: string; label: string }): VNode {
  const [error, setError] = useState<Error>();
  const onClick = (): void => {
    setError(undefined);
    download(path).catch(setError);
  };
  return (
    <>
      <button onClick={onClick}>{label}</button>
      {error && <span class="alarm">The download failed: {error.message}</span>}
    </>
  );
}

/** Shows a query's error, or that it has no answer yet. */
export function QueryState({
  query: { data, error },
  busyText,
}: {
  query: Query<unknown>;
  busyText: string;
}): VNode | null {
  if (error !== undefined) return <MessageList errors={[error.message]} />;
  return data === undefined ? <p class="quiet">{busyText}</p> : null;
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Bar({ fraction, tone }: { fraction: number; tone: Tone }): VNode {
  return <progress class={tone} value={fraction} max={1} />;
}

export function MessageList({ output = [], warnings = [], errors = [] }: Partial<Messages>): VNode {
  return (
    <div class="messages" role="status">
      {errors.map((error) => (
        <p class="note bad">{error}</p>
      ))}
      {warnings.map((warning) => (
        <p class="note warn">{warning}</p>
      ))}
      {output.length > 0 && <pre class="note calm">{output.join('\n')}</pre>}
    </div>
  );
}

/** Gives the time in the browser's zone, with that zone's name. The Swedish locale writes `2024-05-01 13:00:00`. */
export function timeText(time: string | number): string {
  const date = new Date(time);
  const zone = date.toLocaleString('en-US', { timeZoneName: 'short' }).split(' ').at(-1);
  return `${date.toLocaleString('sv-SE')} ${zone}`;
}
