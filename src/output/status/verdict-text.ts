// The verdict and the closing check's progress, in words and as JSON.

import { hasMacros } from '../../config/schedule/run-settings.ts';
import { isAudit, namesItsFiles, type JobSettings } from '../../model/job.ts';
import { formatLocation } from '../../model/location.ts';
import { jobStateOf, type Run } from '../../model/run.ts';
import { formatCount, formatNumber } from '../../model/units.ts';
import { judge, MAX_COUNTED_UNNAMED, type Judgement, type LeftOut } from '../../model/verdict.ts';
import type { VerdictJson } from './json-types.ts';

export function verdictJson(run: Run): VerdictJson {
  const { check, counts } = run.pass;
  const judgement = judge(run);
  return {
    ...judgement,
    verdictText: verdictText(run, judgement),
    closingCheck: check === 0 ? null : { number: check, files: counts.listed, comparedBySizeOnly: counts.sizeOnly },
  };
}

/** Says how far a closing check has come. It is undefined while the run makes none. */
export function closingCheckText({ state, pass, scanFinished, files }: Run): string | undefined {
  if (state !== 'running' || pass.check === 0) return undefined;
  const compared = `closing check ${pass.check} has compared ${formatNumber(pass.counts.listed)}`;
  if (scanFinished) return `${compared} files, and repairs what it found`;
  return `${compared} of about ${formatCount(files.total + files.filtered, 'file')}`;
}

/** One line that begins with the verdict, and ends by saying whether the source may be deleted. */
export function verdictText(run: Run, judgement = judge(run)): string {
  const { verdict, leftOut, sourceMayBeDeleted } = judgement;
  if (verdict === 'unchecked') return `unchecked: ${whyUnchecked(run)}`;
  const { settings, pass } = run;
  const source = hasMacros(run.job.settings) ? `the source folder ${formatLocation(settings.source)}` : 'the source';
  const clauses = [findingText(judgement, source)];
  const sizeOnly = isAudit(settings) ? (run.verifications.size ?? 0) : pass.counts.sizeOnly;
  if (sizeOnly > 0) clauses.push(`${formatCount(sizeOnly, 'file')} could be compared by size only`);
  const omissions = leftOutText(leftOut, settings);
  if (omissions !== '') clauses.push(`left out: ${omissions}`);
  else if (pass.counts.listed === 0) clauses.push('no file was found at the source');
  clauses.push(sourceMayBeDeleted ? `${source} may be deleted` : adviceAgainstDeleting(run, verdict, omissions !== ''));
  return `${verdict}: ${clauses.join('; ')}`;
}

function findingText({ verdict, differences }: Judgement, source: string): string {
  const counts = Object.entries(differences).flatMap(([name, count]) =>
    count > 0 ? `${formatNumber(count)} ${name}` : [],
  );
  if (verdict === 'identical') return `the destination equals ${source}`;
  if (verdict === 'superset') return `the destination has all of ${source}, and more (${counts.join(', ')})`;
  return `the destination does not equal ${source}${counts.length > 0 ? ` (${counts.join(', ')})` : ''}`;
}

function adviceAgainstDeleting(run: Run, verdict: Judgement['verdict'], hasLeftOut: boolean): string {
  if (verdict === 'differs' || jobStateOf(run) !== 'succeed') return 'do not delete the source';
  return hasLeftOut
    ? 'deleting the source would lose whatever was left out'
    : 'make sure that it is the right one, and is mounted';
}

function leftOutText({ filtered, excludedDirectories, links, special }: LeftOut, settings: JobSettings): string {
  const { filesFrom, srcFile } = settings.filters;
  const isCutShort = namesItsFiles(settings) && filtered + excludedDirectories >= MAX_COUNTED_UNNAMED;
  const rules = (filesFrom && 'filesFrom and filters') ?? (srcFile && 'srcFile') ?? 'filters';
  const parts = [
    filtered > 0 && `${isCutShort ? 'at least ' : ''}${formatCount(filtered, 'file')} by ${rules}`,
    excludedDirectories > 0 &&
      `${formatNumber(excludedDirectories)} excluded ${excludedDirectories === 1 ? 'directory' : 'directories'}`,
    links > 0 && formatCount(links, 'symbolic link'),
    special > 0 && formatCount(special, 'special file'),
  ];
  return parts.filter(Boolean).join(', ');
}

function whyUnchecked(run: Run): string {
  if (jobStateOf(run) === 'running') return "the job's last run has not ended";
  if (!run.settings.closingCheck && !isAudit(run.settings)) return 'the job makes no closing check';
  return 'the job ended without a closing check';
}
