import { findFiles, whyRecordsMayLack } from '../../app/results/find.ts';
import { commandLine } from '../../model/command-line.ts';
import { escapeMessage } from '../../model/escape.ts';
import { formatLocalTime } from '../../model/time.ts';
import { foundFileLines, type FoundFile } from '../../output/commands/found-files.ts';
import { withConsoleLedger } from '../invocation.ts';
import { EXIT, printError, printInBulk, printWarnings, type ExitCode } from '../output.ts';

const LINES_PER_WRITE = 1000;

/** It succeeds only if some file matches, and each file that does has a copy. A folder stands for all that is in it. */
export function find(job: string, path: string, { json = false }: { json?: boolean }): Promise<ExitCode> {
  return withConsoleLedger(async (context) => {
    // A run may end or begin while the records are read, so the job is asked both before and after.
    const earlierGap = await whyRecordsMayLack(context, job);
    const counts = { files: 0, copies: 0 };
    const matches = new Set<FoundFile['matchedBy']>();
    const lines = json ? ['{"files": ['] : [];
    for await (const file of findFiles(context, job, path)) {
      lines.push(...(json ? [`${counts.files === 0 ? ' ' : ','} ${JSON.stringify(file)}`] : textOf(file)));
      counts.files += 1;
      counts.copies += Number(file.hasCopy);
      matches.add(file.matchedBy);
      if (lines.length >= LINES_PER_WRITE && !(await printInBulk(lines.splice(0)))) return EXIT.failed;
    }
    await printInBulk(json ? [...lines, ']}'] : lines);
    if (counts.files === 0) {
      const [show, trash] = ['show', 'trash'].map((command) => commandLine(`${command} ${job}`));
      printError(
        `the job ${job} has no copy of ${path}; ${show} shows its folders and filters, and ${trash} its trash`,
      );
    }
    const isOpenEnded = matches.has('folder') || matches.has('wildcard');
    const gap = isOpenEnded ? (earlierGap ?? (await whyRecordsMayLack(context, job))) : undefined;
    if (gap !== undefined)
      printWarnings(`${path} may have more files that the job ${job} has not copied, since ${gap}`);
    if (gap !== undefined && matches.has('folder')) return EXIT.failed;
    return counts.files > 0 && counts.copies === counts.files ? EXIT.done : EXIT.failed;
  });
}

function textOf(file: FoundFile): string[] {
  const details = foundFileLines(file, (time) => formatLocalTime(Date.parse(time)));
  return [file.path, ...details.map((line) => `  ${escapeMessage(line)}`)];
}
