// The reverse of job-file.ts: turns a job's settings back into the values of keys, and those into a job file.

import { formatSpan, type DailySpan } from '../model/daily-span.ts';
import type { JobSettings } from '../model/job.ts';
import { hasEncryptedValue, typeOf } from '../model/location.ts';
import { storeKindOf } from '../model/store-types.ts';
import { formatExactSize } from '../model/units.ts';
import type { TypedSettings } from './caller.ts';
import { valuesOf } from './job-file.ts';
import { isSecret, sideOf, type Key, type KeyTable } from './key.ts';
import { JOB_KEY_SECTIONS, JOB_KEYS } from './keys.ts';

const SIZE_KEYS = /Size|Bandwidth|Threshold|packBelow/;

export function typedSettingsOf(settings: JobSettings): TypedSettings {
  const values = valuesOf(settings);
  const kinds = { src: storeKindOf(typeOf(settings.source)), dest: storeKindOf(typeOf(settings.destination)) };
  const keys: Record<string, string | string[]> = {};
  const secretKeys: string[] = [];
  for (const [name, row] of Object.entries(JOB_KEYS as KeyTable)) {
    const value = values[name];
    if (row.support !== 'built' || value === undefined || (Array.isArray(value) && value.length === 0)) continue;
    const text = row.isRepeated ? (value as string[]) : textOf(name, value);
    const isForOtherStore = row.stores?.includes(kinds[sideOf(name, row) ?? 'src']) === false;
    if (isForOtherStore && text === row.defaultText) continue;
    if (typeof text === 'string' && (isSecret(row.secrecy, text) || hasEncryptedValue(text))) secretKeys.push(name);
    else keys[name] = text;
  }
  return { keys, secretKeys };
}

/** A secret gets only a comment, so the file is refused until its reader has filled it in. */
export function jobFileOf({ keys, secretKeys }: TypedSettings): string {
  const sections = Object.entries(JOB_KEY_SECTIONS).flatMap(([title, table]) => {
    const lines = Object.entries(table).flatMap(([name, row]) => {
      if (secretKeys.includes(name)) return `# ${name} is set, and is not shown. Give it as ${name}=\${env:NAME}`;
      return [keys[name] ?? []].flat().map((text) => `${name}=${escaped(text, row)}`);
    });
    return lines.length === 0 ? [] : [`# ${title}`, ...lines].join('\n');
  });
  return `${sections.join('\n\n')}\n`;
}

function textOf(name: string, value: unknown): string {
  if (name === 'runWindow') return formatSpan(value as DailySpan);
  return typeof value === 'number' && SIZE_KEYS.test(name) ? formatExactSize(value) : String(value);
}

/** A pattern is taken as typed, so it holds such a character in brackets, where any other value has an escape. */
function escaped(text: string, { isVerbatim }: Key): string {
  const misread = /(?<=^|\s)[#＃]|^["'“‘]/g;
  if (isVerbatim) return text.replace(misread, '[$&]').replace(/\p{Cc}/gu, (character) => `\\x${hexOf(character, 2)}`);
  const asEscape = (character: string): string => `\\u${hexOf(character, 4)}`;
  return text
    .replaceAll('\\', '\\\\')
    .replace(misread, asEscape)
    .replace(/\p{Cc}/gu, asEscape);
}

function hexOf(character: string, digits: number): string {
  return character.charCodeAt(0).toString(16).padStart(digits, '0');
}
