import { failureOf } from '../../model/run.ts';
import { formatLocalTime } from '../../model/time.ts';
import { formatBytes, formatDuration, formatNumber } from '../../model/units.ts';
import { runJson } from '../../output/reports/summary.ts';
import { anyHome, inHome } from '../installation.ts';
import { chosenRunOf, latestRunOf } from '../job-choice.ts';
import { EXIT, print, printJson, type ExitCode } from '../output.ts';

const HEADER = ['Run', 'Started', 'Took', 'State', 'Transferred', 'Skipped', 'Failed', 'Filtered', 'Bytes', 'Note'];

export async function history(
  job: string,
  { run: number, json = false }: { run?: string; json?: boolean },
): Promise<ExitCode> {
  const runs = await inHome(await anyHome(), async ({ ledger }) =>
    number === undefined
      ? ledger.runs.ofJob((await latestRunOf(ledger, job)).job.id)
      : [await chosenRunOf(ledger, job, number)],
  );
  const rows = runs.map((run) => {
    const { transferred, skipped, failed, filtered } = run.files;
    return [
      ...[
        String(run.number),
        formatLocalTime(run.startedMs),
        formatDuration(((run.endedMs ?? Date.now()) - run.startedMs) / 1000),
        run.state ?? '',
      ],
      ...[transferred, skipped, failed, filtered].map(formatNumber),
      formatBytes(run.bytes.transferred),
      [run.isTriggered && 'triggered', failureOf(run)].filter(Boolean).join('; '),
    ];
  });
  const widths = HEADER.map((title, at) =>
    rows.reduce((width, row) => Math.max(width, row[at]?.length ?? 0), title.length),
  );
  if (json) printJson({ runs: runs.map(runJson) });
  else if (runs.length === 0) print(`job ${job} has made no run yet`);
  else
    for (const row of [HEADER, ...rows])
      print(
        row
          .map((cell, at) => cell.padEnd(widths[at] ?? 0))
          .join('  ')
          .trimEnd(),
      );
  return EXIT.done;
}
