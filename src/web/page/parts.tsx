// Small components that the page's sections share.

import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Messages } from '../../output/commands/messages.ts';
import type { JobJson } from '../../output/status/json-types.ts';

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

export function Dialog({ title, onClose, children }: TitledProps & { onClose(): void }): VNode {
  const dialog = useRef<HTMLDialogElement>(null);
  useEffect(() => dialog.current?.showModal(), []);
  return (
    <dialog ref={dialog} onClose={onClose} aria-label={title}>
      <header>
        <h2>{title}</h2>
        <button onClick={onClose}>Close</button>
      </header>
      <div class="body">{children}</div>
    </dialog>
  );
}

export function Badge({ tone, children }: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Bar({ fraction, tone }: { fraction: number; tone: Tone }): VNode {
  return <progress class={tone} value={fraction} max={1} />;
}

export function toneOf({ phase, state, warnings }: JobJson): Tone {
  if (state === 'succeed') return warnings.length > 0 ? 'warn' : 'good';
  if (state === 'failed') return 'bad';
  if (phase === 'interrupted') return 'warn';
  return phase === 'migrating' || phase === 'preparing' ? 'busy' : 'calm';
}

export function MessageList({ output = [], warnings = [], errors = [] }: Partial<Messages>): VNode {
  return (
    <div class="messages" role="status">
      {output.length > 0 && <pre class="note calm">{output.join('\n')}</pre>}
      {warnings.map((warning) => (
        <p class="note warn">{warning}</p>
      ))}
      {errors.map((error) => (
        <p class="note bad">{error}</p>
      ))}
    </div>
  );
}

/** The Swedish locale writes a local time as `2024-05-01 13:00:00`. */
export function timeText(time: string | null): string {
  return time === null ? '' : new Date(time).toLocaleString('sv-SE');
}
