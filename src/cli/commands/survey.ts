import { accessSync, constants } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { loadValidContext } from '../../app/context.ts';
import { surveyArgument } from '../../app/jobs/survey.ts';
import { usageError } from '../../model/ferry-error.ts';
import type { Survey } from '../../model/survey.ts';
import { formatBytes, formatNumber } from '../../model/units.ts';
import {
  breakdownsOf,
  decisionTitle,
  NOTHING_TO_DECIDE,
  packsText,
  totalsText,
} from '../../output/commands/survey-text.ts';
import { consoleInvocation, overridesOf, type OverrideOptions } from '../invocation.ts';
import { EXIT, print, printJson, printTable, printWarnings, type ExitCode } from '../output.ts';

export async function survey(
  source: string,
  options: OverrideOptions & { json?: boolean; html?: string },
): Promise<ExitCode> {
  const { html } = options;
  if (html !== undefined) requireWritable(html);
  const result = await surveyArgument(await loadValidContext(consoleInvocation()), source, overridesOf(options));
  if (options.json) printJson(result);
  else printSurvey(result);
  printWarnings(...result.warnings);
  if (html !== undefined) await writeFile(html, (await import('../../output/html/survey-page.tsx')).surveyPage(result));
  return EXIT.done;
}

/** A survey may take hours, so this is checked before it begins. */
function requireWritable(path: string): void {
  if (!/\.html?$/i.test(path))
    throw usageError(`--html takes the name of the page to write, such as survey.html, and not ${path}`);
  try {
    accessSync(dirname(path), constants.W_OK);
  } catch {
    throw usageError(`cannot write ${path}: the folder ${dirname(path)} is missing, or may not be written to`);
  }
}

function printSurvey(result: Survey): void {
  print(`${result.source}: ${totalsText(result)}`);
  for (const [title, shares] of result.files === 0 ? [] : breakdownsOf(result)) {
    print('');
    const rows = shares
      .filter(({ files }) => files > 0)
      .map(({ name, files, bytes }) => [`  ${name}`, formatNumber(files), formatBytes(bytes)]);
    printTable([[title, 'Files', 'Bytes'], ...rows]);
  }
  print('', result.decisions.length === 0 ? NOTHING_TO_DECIDE : 'To decide');
  for (const decision of result.decisions)
    print(
      `  ${decisionTitle(decision)}`,
      ...decision.examples.map((path) => `      ${path}`),
      `    ${decision.advice}`,
    );
  const packs = packsText(result);
  if (packs !== undefined) print('', packs);
}
