// What has been typed into a form. It outlasts a change of view and a reload, until the form has been sent.

import { useState } from 'preact/hooks';
import type { Mistake } from '../../../output/commands/messages.ts';
import type { KeyJson } from '../../api-types.ts';
import type { Command } from '../client.ts';
import type { Texts } from './fields.ts';

/** The name among the texts of the pasted job file. */
export const JOB_FILE = 'job file';

/** Only this has what may be secret, so a reload forgets that. */
const draftsInMemory = new Map<string, Texts>();

export interface Draft {
  readonly texts: Texts;
  /** The mistakes that the last answer has named, apart from those in fields that have been edited since. */
  readonly mistakes: readonly Mistake[];
  edit(name: string, text: string): void;
  setMistakes(mistakes: readonly Mistake[] | undefined): void;
  discard(): void;
}

/** An edit resets `command`, since its answer is then about another job. */
export function useDraft(
  id: string,
  keys: readonly KeyJson[],
  command: Pick<Command<object>, 'reset'>,
  initial: Texts = {},
): Draft {
  const storageKey = `ferry-draft-${id}`;
  const [texts, setTexts] = useState<Texts>(
    () =>
      draftsInMemory.get(id) ?? (JSON.parse(sessionStorage.getItem(storageKey) ?? 'null') as Texts | null) ?? initial,
  );
  const [mistakes, setMistakes] = useState<readonly Mistake[]>([]);
  return {
    texts,
    mistakes,
    edit(name, text) {
      const edited = { ...(draftsInMemory.get(id) ?? texts), [name]: text };
      const stored = keys
        .filter((key) => !key.secret && !key.name.endsWith('Proxy'))
        .map((key) => [key.name, edited[key.name]]);
      draftsInMemory.set(id, edited);
      sessionStorage.setItem(storageKey, JSON.stringify(Object.fromEntries(stored)));
      setTexts(edited);
      setMistakes((earlier) => (name === JOB_FILE ? [] : earlier.filter(({ key }) => key !== name)));
      command.reset();
    },
    setMistakes: (found = []) => setMistakes(found),
    discard() {
      draftsInMemory.delete(id);
      sessionStorage.removeItem(storageKey);
    },
  };
}
