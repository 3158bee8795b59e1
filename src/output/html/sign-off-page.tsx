// `signoff.html`: a report as one printable page that a customer can sign.

import type { VNode } from 'preact';
import { destinationsOf, isAudit, sourceFoldersOf } from '../../model/job.ts';
import { formatLocationWithEndpoint } from '../../model/location.ts';
import { formatBytes, formatCount, formatNumber } from '../../model/units.ts';
import { SUMMARY, type ListKind } from '../reports/names.ts';
import { htmlDocument, utcText } from './document.tsx';
import {
  comparisonText,
  countedTexts,
  haveEarlierLosses,
  headlineOf,
  leftOutTexts,
  LISTS,
  notKeptTexts,
  SKIPS,
  verificationTexts,
  type CountedText,
  type SignOffFacts,
} from './sign-off-text.ts';

const STYLE = `
@page { margin: 12mm 14mm }
body { font-size: 8.5pt; line-height: 1.3 }
h1 { font-size: 16pt }
h2 { margin: 8px 0 2px; font-size: 10pt }
p { margin: 2px 0 }
th, td { padding-block: 1.5px }
pre { font-size: 6.5pt; line-height: 1.25 }
.headline { margin: 6px 0; padding: 5px 12px; border: 2px solid var(--tone); border-left-width: 8px; border-radius: 4px }
.headline strong { font-size: 12pt; color: var(--tone) }
.good { --tone: #157f47 } .warn { --tone: #a85c00 } .bad { --tone: #c62f34 }
th, .count { width: 24mm }
.count { padding-right: 14px; text-align: right; font-weight: 600 }
.signatures { display: flex; gap: 14mm; break-inside: avoid }
.signatures div { flex: 1 }
.signatures p { margin-top: 7mm; border-top: 1px solid #17212e; font-size: 8pt; color: #55627a }`;

export function signOffPage(facts: SignOffFacts): string {
  const { summary, run } = facts;
  const { tone, title, sentences } = headlineOf(facts);
  const scope = summary.run === 'full' ? `all ${formatCount(summary.runs?.length ?? 0, 'run')}` : `run ${summary.run}`;
  return htmlDocument(
    `Transfer record: ${summary.job}`,
    STYLE,
    <>
      <h1>Record of a data {isAudit(run.settings) ? 'comparison' : 'transfer'}</h1>
      <p class="quiet">
        Job {summary.job} ({summary.jobId}), {scope}. Written on {utcText(new Date().toISOString())} by{' '}
        {summary.writtenBy}, the program that did the work.
      </p>
      <div class={`headline ${tone}`}>
        <strong>{title}</strong>
        <p>{sentences.join(' ')}</p>
      </div>
      <Ends {...facts} />
      <h2>Files</h2>
      <Counts texts={outcomeTexts(facts)} />
      {facts.earlierRuns.length > 0 && <p>Earlier runs have records of their own. The full report covers them all.</p>}
      <h2>How it was verified</h2>
      <Counts texts={verificationTexts(summary)} />
      <p>{comparisonText(facts)}</p>
      <h2>What was left out</h2>
      <Counts texts={leftOutTexts(facts)} otherwise="Nothing that was listed at the source was left out." />
      <NotKept {...facts} />
      {summary.warnings.length > 0 && <h2>Warnings from the program</h2>}
      {summary.warnings.map((warning) => (
        <p>{warning}</p>
      ))}
      <Lists {...facts} />
      <h2>Signatures</h2>
      <div class="signatures">
        {['For the owner of the data', 'For the operator of the transfer'].map((party) => (
          <div>
            {party}
            <p>Name</p>
            <p>Date and signature</p>
          </div>
        ))}
      </div>
    </>,
  );
}

function Ends({ summary, run: { settings } }: SignOffFacts): VNode {
  const sources = settings.source.type === 'local' ? sourceFoldersOf(settings) : [settings.source];
  const rows = {
    Source: sources.map(formatLocationWithEndpoint),
    Destination: destinationsOf(settings).map(formatLocationWithEndpoint),
    Started: [utcText(summary.startedAt ?? '')],
    Ended: [summary.endedAt === null ? 'not yet' : utcText(summary.endedAt)],
    Result: [`${summary.state}; the verdict of the final comparison is "${summary.verdict}"`],
  };
  return (
    <table>
      {Object.entries(rows).map(([name, values]) => (
        <tr>
          <th>{name}</th>
          <td>
            {values.map((value) => (
              <div>{value}</div>
            ))}
          </td>
        </tr>
      ))}
    </table>
  );
}

function outcomeTexts({ summary: { files, bytes, skips }, run }: SignOffFacts): CountedText[] {
  const amount = `${formatBytes(bytes.transferred)} (${formatCount(bytes.transferred, 'byte')})`;
  const trashed: CountedText[] =
    files.trashed > 0
      ? [[files.trashed, 'Moved from the destination to its trash folder, from which they can be put back']]
      : [];
  return [
    [files.transferred, `${isAudit(run.settings) ? 'Found equal' : 'Copied and verified'}, ${amount}`],
    ...countedTexts(skips, SKIPS),
    [files.failed, 'Failed'],
    ...trashed,
  ];
}

function NotKept(facts: SignOffFacts): VNode {
  const {
    summary,
    run: { settings },
  } = facts;
  const hasEarlierLosses = haveEarlierLosses(facts);
  const texts = notKeptTexts(summary);
  const { preserve } = settings;
  const asked = preserve.includes('none') ? 'no owners or permissions' : `only ${preserve.join(', ')}`;
  return (
    <>
      <h2>What was not kept</h2>
      {preserve.length > 0 && <p>Besides content and times, the transfer was set to keep {asked}.</p>}
      <Counts
        texts={texts}
        otherwise={hasEarlierLosses ? '' : 'The copies lack none of the properties that this transfer could keep.'}
      />
      {hasEarlierLosses && (
        <p>Copies of earlier runs lack some properties, such as their owners. The full report says which.</p>
      )}
      {texts.length > 0 && (
        <p>
          The content of these copies is whole. The destination, or the account that wrote to it, could not keep these
          properties.
        </p>
      )}
    </>
  );
}

function Lists({ summary, summarySha256 }: SignOffFacts): VNode {
  const lists = summary.lists.map(({ file, rows, sha256 }) => ({
    file,
    sha256,
    contents: `${LISTS[file.split('/')[0] as ListKind]}: ${formatCount(rows, 'row')}`,
  }));
  return (
    <>
      <h2>The lists that belong to this page</h2>
      <p>
        They lie in the same folder. The command sha256sum gives these fingerprints (SHA-256) only if a list is
        unaltered.
      </p>
      <table>
        {[...lists, { file: SUMMARY, sha256: summarySha256, contents: 'These totals, for programs' }].map(
          ({ file, sha256, contents }) => (
            <tr>
              <td>{contents}</td>
              <td>
                <pre>{`${file}\n${sha256}`}</pre>
              </td>
            </tr>
          ),
        )}
      </table>
    </>
  );
}

function Counts({ texts, otherwise }: { texts: readonly CountedText[]; otherwise?: string }): VNode {
  if (texts.length === 0) return <p>{otherwise}</p>;
  return (
    <table>
      {texts.map(([count, text]) => (
        <tr>
          <td class="count">{formatNumber(count)}</td>
          <td>{text}</td>
        </tr>
      ))}
    </table>
  );
}
