import { failuresOf, outstandingFailuresOf } from '../../ledger/codecs/task-records.ts';
import type { Ledger } from '../../ledger/ledger.ts';
import { escapeLine } from '../../model/escape.ts';
import type { ErrorKind } from '../../model/ferry-error.ts';
import type { Outcome } from '../../model/outcome.ts';
import { Prefix } from '../../model/relative-path.ts';
import { isOutstanding, type Run } from '../../model/run.ts';
import { formatCount, formatNumber } from '../../model/units.ts';
import { anyHome, inHome } from '../installation.ts';
import { chosenRunOf } from '../job-choice.ts';
import { commandLine, EXIT, print, printJson, type ExitCode } from '../output.ts';

const MAX_GROUPS = 100;
const EXAMPLES = 3;

const REMEDIES: Partial<Record<ErrorKind, string>> = {
  'not-found': 'check how the name is spelled at each end, and the character set of a mount',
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
    const all = number === undefined ? await ledger.runs.ofJob(run.job.id) : undefined;
    const runs = all?.filter((each) => isOutstanding(each) || each.state === 'running') ?? [run];
    const groups = await groupsOf(ledger, runs, all === undefined ? failuresOf : outstandingFailuresOf);
    const failed = groups.reduce((sum, { count }) => sum + count, 0);
    const cutShort = runs.filter(({ failure }) => failure !== undefined);
    const others = runs.filter((each) => each.id !== run.id).map((each) => each.number);
    if (json) {
      const cause = (cutShort.find(({ id }) => id === run.id) ?? cutShort[0])?.failure ?? null;
      const causes = runs.map((each) => ({ run: each.number, cause: each.failure ?? null }));
      printJson({ job: name, run: run.number, cause, failed, groups, runs: causes });
      return EXIT.done;
    }
    const which = `run ${run.number}${others.length === 0 ? '' : `, and what is outstanding of run ${others.join(', ')}`}`;
    print(`job ${name}, ${which}: ${formatCount(failed, 'failed file')}`);
    for (const each of cutShort)
      print(`${others.length === 0 ? 'The run' : `Run ${each.number}`} itself failed: ${each.failure}`);
    for (const { cause, remedy, count, examples } of groups) {
      const more = count > examples.length ? [`    and ${formatNumber(count - examples.length)} more`] : [];
      print(
        '',
        `${formatNumber(count)} × ${cause}`,
        ...examples.map((path) => `    ${path}`),
        ...more,
        `  What to do: ${remedy}`,
      );
    }
    if (groups.length > 0 || others.length > 0)
      print('', `Then: ${commandLine(`retry ${name}${number === undefined ? '' : ` --run ${number}`}`)}`);
    return EXIT.done;
  });
}

/** The largest first. Causes that differ only in their paths or numbers are one. */
async function groupsOf(ledger: Ledger, runs: readonly Run[], failuresIn: typeof failuresOf): Promise<Group[]> {
  const groups = new Map<string, Group>();
  for (const run of runs) {
    const source = new Prefix(run.settings.source.prefix);
    const mayHaveUnfinishedTasks = run.state === 'running' || run.failure !== undefined;
    for await (const task of ledger.outcomes.tasksOf(run.id, mayHaveUnfinishedTasks ? undefined : 'failed')) {
      for (const { entry, outcome } of failuresIn(task)) {
        const group = groupFor(groups, outcome);
        group.count += 1;
        if (group.examples.length < EXAMPLES) group.examples.push(escapeLine(source.resolve(entry.path)));
      }
    }
  }
  return [...groups.values()].sort((a, b) => b.count - a.count);
}

function groupFor(groups: Map<string, Group>, outcome: Outcome): Group {
  const [kind, summary] = outcome.details?.errorSummary ?? ['io', outcome.reason];
  const own = summary.replace(/"[^"]*"|\/\S+|\d+/g, '');
  const key = groups.has(own) || groups.size < MAX_GROUPS ? own : kind;
  const remedy = REMEDIES[kind] ?? 'look at the disk, the mount or the server; the error may have passed';
  const cause = key === own ? summary : `other causes of the kind ${kind}`;
  const group = groups.get(key) ?? { cause, remedy, count: 0, examples: [] };
  groups.set(key, group);
  return group;
}
