// The words of a survey that the console, its HTML page and the dashboard share. It must not import from Node.

import type { Share, Survey, SurveyDecision } from '../../model/survey.ts';
import { formatAmount, formatBytes, formatCount, formatNumber } from '../../model/units.ts';

export const NOTHING_TO_DECIDE = 'Nothing needs a decision.';

export function breakdownsOf({
  byFolder,
  bySize,
  byAge,
  byType,
  byOwner,
}: Survey): [title: string, readonly Share[]][] {
  return Object.entries({
    'By top folder': byFolder,
    'By size': bySize,
    'By age': byAge,
    'By type': byType,
    'By owner': byOwner,
  });
}

export function totalsText({ files, bytes, directories, links, filtered }: Survey): string {
  const amongThem = links > 0 ? ` (${formatCount(links, 'symbolic link')} among them)` : '';
  const leftOut = filtered.files > 0 ? `; the filters leave out ${formatAmount(filtered)}` : '';
  return `${formatCount(files, 'file')}${amongThem}, ${formatBytes(bytes)}, in ${formatCount(directories + 1, 'folder')}${leftOut}`;
}

export function decisionTitle(decision: SurveyDecision): string {
  return `${decision.title}: ${decision.kind === 'unlisted' ? formatNumber(decision.files) : formatAmount(decision)}`;
}

/** The advice for packs is among the decisions if they would help. */
export function packsText({ packs, files }: Survey): string | undefined {
  if (packs.wouldHelp) return undefined;
  return `Packs would gain little, since the source has too few small files (${formatNumber(packs.smallFiles)} of ${formatNumber(files)}).`;
}
