// Turns what is typed in a form into the keys of a request, and a job's settings into what a form shows.

import type { Fields } from '../../../config/caller.ts';
import { storeKindOf } from '../../../model/store-types.ts';
import type { SettingsJson } from '../../../output/status/json-types.ts';
import type { KeyJson } from '../../api-types.ts';
import { useQuery } from '../client.ts';

/** The text of each field, by its key. A key that may be repeated has one value on each line. */
export type Texts = Readonly<Record<string, string>>;

export function useKeys(): readonly KeyJson[] | undefined {
  return useQuery<{ keys: KeyJson[] }>('keys').data?.keys;
}

/** Whether the key means something for the kinds of store that have been chosen. */
export function applies({ side, stores }: KeyJson, texts: Texts): boolean {
  return stores === null || stores.includes(storeKindOf(texts[`${side}Type`] || 'local'));
}

export function fieldsOf(texts: Texts, keys: readonly KeyJson[]): Fields {
  const typed = keys.filter(({ name }) => texts[name] !== undefined);
  const linesOf = (text: string): string[] => text.split('\n').filter((line) => line.trim() !== '');
  return Object.fromEntries(typed.map(({ name, repeated }) => [name, repeated ? linesOf(texts[name]!) : texts[name]!]));
}

/** A field that is blank sends nothing, and so does one that the choice of a store has hidden again. */
export function filledFieldsOf(texts: Texts, keys: readonly KeyJson[]): Fields {
  return fieldsOf(
    texts,
    keys.filter((key) => texts[key.name]?.trim() && applies(key, texts)),
  );
}

/** A key that has its default is left empty. */
export function textsOf(settings: SettingsJson, keys: readonly KeyJson[]): Texts {
  const texts = keys.map((key) => [key, [settings.keys[key.name] ?? []].flat().join('\n')] as const);
  return Object.fromEntries(
    texts.filter(([key, text]) => text !== '' && text !== key.default).map(([{ name }, text]) => [name, text]),
  );
}
