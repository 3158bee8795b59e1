// Prints docs/keys.md from the table of keys. `npm run docs` saves it, and a test fails while the two differ.

import { JOB_KEY_SECTIONS, JOB_KEYS } from '../src/config/keys.ts';
import type { Key, KeyTable, Secrecy } from '../src/config/key.ts';
import { SYSTEM_KEYS } from '../src/config/system-keys.ts';

type Column = readonly [title: string, cellOf: (key: Key) => string];

const SECRECY_LABELS: Readonly<Record<Secrecy, string>> = {
  always: 'yes',
  'if-password': 'with a password',
  identifier: 'identifier',
};

const MEANING: Column = ['Meaning', ({ meaning }) => meaning];
const DEFAULT: Column = ['Default', ({ defaultText }) => (defaultText === undefined ? '' : code(defaultText))];
const LIVE: Column = [
  'Live',
  ({ isLive, isLiveFromNextRun }) => (isLive ? 'yes' : isLiveFromNextRun ? 'next run' : ''),
];
const SECRET: Column = ['Secret', ({ secrecy }) => (secrecy === undefined ? '' : SECRECY_LABELS[secrecy])];

function code(text: string): string {
  return `\`${text}\``;
}

/** Keys that are equal in every column share a row. */
function table(keys: KeyTable, support: Key['support'], columns: readonly Column[]): string {
  const namesByCells = new Map<string, string[]>();
  for (const [name, key] of Object.entries(keys)) {
    if (key.support !== support) continue;
    const cells = columns.map(([, cellOf]) => cellOf(key)).join(' | ');
    namesByCells.set(cells, [...(namesByCells.get(cells) ?? []), name, ...(key.aliases ?? [])]);
  }
  const titles = ['Key', ...columns.map(([title]) => title)];
  const rows = Array.from(namesByCells, ([cells, names]) => [names.map(code).join(', '), cells]);
  return [titles, titles.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function section(title: string, keys: KeyTable, tables: string): string {
  return `## ${title}

${tables}

These keys are accepted with any value, and have no effect:

${table(keys, 'inert', [MEANING])}`;
}

const jobTables = Object.entries(JOB_KEY_SECTIONS)
  .map(([title, keys]) => `### ${title}\n\n${table(keys, 'built', [MEANING, DEFAULT, LIVE, SECRET])}`)
  .join('\n\n');

console.log(`# Keys

<!-- Made by \`npm run docs\` from the tables of keys in src/config/. -->

Job files and \`conf/sys.properties\` are Java properties files in UTF-8, of at most 1 MiB.

- Keys and choices match in any letter case. Values are trimmed, and an empty value means the default.
- Quotes around a value are dropped. Around a pattern or a password they are refused, since they might be part of it.
- \`;\` and \`#\` inside a value are data, but a \`#\` after a space is refused: a comment needs a line of its own.
- A backslash is written \`\\\\\`, except in patterns, which are taken as typed.
- Sizes take \`k\`, \`m\`, \`g\` and \`t\` (powers of 1,024). \`50MB\` and \`50 MiB\` also work.
- Up to 50 errors are reported together, each with its file, line, key and remedy. An unknown key is an error.
- If a key that may not be repeated is set twice, ferry warns, and the last line wins.

The column **Live** marks the keys that \`update\` may change in a job that has begun. With "next run", a run that has
begun keeps the old value. The column **Secret** says how a value is protected:

| Secret | In \`--set\` | In a shared ledger |
| --- | --- | --- |
| yes | It must be written as \`\${env:NAME}\`. | It is encrypted. Without \`ledgerSecret\`, the job is refused. |
| with a password | The same, if the URL has a \`USER:PASSWORD@\` part. | It is encrypted if \`ledgerSecret\` is set. Without that, a URL with such a part is refused. |
| identifier | It may be written out. | It is encrypted if \`ledgerSecret\` is set. The user name for \`hdfs://\` is not encrypted. |

The secrets of \`sys.properties\` are never stored in the ledger.

${section('Job files', JOB_KEYS, jobTables)}

${section('sys.properties', SYSTEM_KEYS, table(SYSTEM_KEYS, 'built', [MEANING, DEFAULT, SECRET]))}`);
