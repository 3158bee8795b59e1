// Prints docs/keys.md from the table of keys. `npm run docs` saves it, and a test fails while the two differ.

import { JOB_KEYS, SYSTEM_KEYS } from '../src/config/keys.ts';
import type { Key, KeyTable } from '../src/config/key.ts';

const code = (text: string): string => `\`${text}\``;

function namesOf(name: string, { aliases = [] }: Key): string {
  return [name, ...aliases].map(code).join(', ');
}

function table(header: readonly string[], rows: readonly (readonly string[])[]): string {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

/** Keys that share a meaning and a default share a row. */
function rowsOf(keys: KeyTable, support: Key['support']): string[][] {
  const rows = new Map<string, [names: string, meaning: string, fallback: string]>();
  for (const [name, row] of Object.entries(keys).filter(([, each]) => each.support === support)) {
    const fallback = row.fallback === undefined ? '' : code(row.fallback);
    const earlier = rows.get(row.meaning + fallback)?.slice(0, 1) ?? [];
    rows.set(row.meaning + fallback, [[...earlier, namesOf(name, row)].join(', '), row.meaning, fallback]);
  }
  return [...rows.values()];
}

function section(title: string, keys: KeyTable): string {
  const inert = rowsOf(keys, 'inert').map((row) => row.slice(0, 2));
  return `## ${title}

${table(['Key', 'Meaning', 'Default'], rowsOf(keys, 'built'))}

These are accepted with any value, and have no effect:

${table(['Key', 'What it is'], inert)}`;
}

console.log(`# Keys

<!-- Made by \`npm run docs\` from src/config/keys.ts. -->

Job files and \`conf/sys.properties\` are Java properties in UTF-8, of at most 1 MiB.

- Keys and choices match in any letter case. Values are trimmed, and an empty one means the default.
- Quotes round a value are dropped, but refused round a pattern or a secret, where they might be meant.
- \`;\` and \`#\` inside a value are data, but a \`#\` after a blank is refused: a comment has a line of its own.
- A backslash is written \`\\\\\`, except in patterns, which are taken as typed.
- Sizes take \`k\`, \`m\`, \`g\` and \`t\` (1024s), also as \`50MB\` or \`50 MiB\`.
- Mistakes are reported together, up to 50, with file, line, key and remedy. An unknown key is a mistake.
- Unless a key may be repeated, a second line of it warns, and the last wins.

${section('Job files', JOB_KEYS)}

${section('sys.properties', SYSTEM_KEYS)}`);
