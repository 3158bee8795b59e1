import type { Ledger } from '../../ledger/ledger.ts';
import { escapeLine } from '../../model/escape.ts';
import type { ErrorKind } from '../../model/ferry-error.ts';
import { Prefix } from '../../model/relative-path.ts';
import type { Run } from '../../model/run.ts';
import { failuresOf } from '../../model/task.ts';
import { formatCount, formatNumber } from '../../model/units.ts';
import { anyHome, inHome } from '../installation.ts';
import { chosenRunOf } from '../job-choice.ts';
import { commandLine, EXIT, say, sayJson, type ExitCode } from '../output.ts';

const MAX_GROUPS = 100;
const EXAMPLES = 3;

const REMEDIES: Partial<Record<ErrorKind, string>> = {
  denied: "give the daemons' user access, or name another login in srcAccessKey or destAccessKey",
  conflict: 'move aside what has the name at the destination',
  'invalid-name': 'rename it at the source, or copy it to another file system',
  changed: 'wait until nothing writes to it; minAge leaves such files for a later run',
  corrupt: 'check the disks and the network of the end that the cause names',
  different: 'copy it again with an import job',
  unsupported: 'do as the cause says',
};

interface Group {
  readonly cause: string;
  readonly remedy: string;
  count: number;
  readonly examples: string[];
}

export async function errors(
  job: string,
  { run: number, json = false }: { run?: string; json?: boolean },
): Promise<ExitCode> {
  return inHome(await anyHome(), async ({ ledger }) => {
    const run = await chosenRunOf(ledger, job, number);
    const { name } = run.settings;
    const groups = await groupsOf(ledger, run);
    if (json) {
      sayJson({ job: name, run: run.number, cause: run.failure ?? null, failed: run.files.failed, groups });
      return EXIT.done;
    }
    say(`job ${name}, run ${run.number}: ${formatCount(run.files.failed, 'failed file')}`);
    if (run.failure !== undefined) say(`The run itself failed: ${run.failure}`);
    for (const { cause, remedy, count, examples } of groups) {
      const more = count > examples.length ? [`    and ${formatNumber(count - examples.length)} more`] : [];
      say(
        '',
        `${formatNumber(count)} × ${cause}`,
        ...examples.map((path) => `    ${path}`),
        ...more,
        `  What to do: ${remedy}`,
      );
    }
    if (groups.length > 0)
      say('', `Then: ${commandLine(`retry ${name}${number === undefined ? '' : ` --run ${number}`}`)}`);
    return EXIT.done;
  });
}

/** The largest first. Causes that differ only in their paths or numbers are one. */
async function groupsOf(ledger: Ledger, run: Run): Promise<Group[]> {
  const source = new Prefix(run.settings.source.prefix);
  const groups = new Map<string, Group>();
  for await (const task of ledger.outcomes.tasksOf(
    run.id,
    run.state === 'running' || run.failure ? undefined : 'failed',
  )) {
    for (const { entry, outcome } of failuresOf(task)) {
      const [kind, summary] = outcome.rare?.fault ?? ['io', outcome.reason];
      const own = summary.replace(/"[^"]*"|\/\S+|\d+/g, '');
      const key = groups.has(own) || groups.size < MAX_GROUPS ? own : kind;
      const remedy = REMEDIES[kind] ?? 'look at the disk, the mount or the server; the error may have passed';
      const group = groups.get(key) ?? {
        cause: key === own ? summary : `other causes of the kind ${kind}`,
        remedy,
        count: 0,
        examples: [],
      };
      groups.set(key, group);
      group.count += 1;
      if (group.examples.length < EXAMPLES) group.examples.push(escapeLine(source.resolve(entry.path)));
    }
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}
