// A survey's decisions and charts. Both the page of `survey --html` and the dashboard show this.

import type { VNode } from 'preact';
import type { Share, Survey } from '../../model/survey.ts';
import { formatBytes, formatNumber } from '../../model/units.ts';
import { breakdownsOf, decisionTitle, NOTHING_TO_DECIDE, packsText, totalsText } from '../commands/survey-text.ts';

export function SurveyView({ survey }: { survey: Survey }): VNode {
  return (
    <div class="survey">
      <p class="totals">{totalsText(survey)}</p>
      {survey.warnings.map((warning) => (
        <p class="decision">{warning}</p>
      ))}
      <h2>To decide</h2>
      {survey.decisions.length === 0 && <p>{NOTHING_TO_DECIDE}</p>}
      {survey.decisions.map((decision) => (
        <div class="decision">
          <strong>{decisionTitle(decision)}</strong>
          <pre>{decision.examples.join('\n')}</pre>
          {decision.advice}
        </div>
      ))}
      <p class="quiet">{packsText(survey)}</p>
      {survey.files > 0 && breakdownsOf(survey).map(([title, shares]) => <Chart title={title} shares={shares} />)}
    </div>
  );
}

/** Two bar charts side by side, since many small files and a few large ones take their time in different ways. */
function Chart({ title, shares }: { title: string; shares: readonly Share[] }): VNode {
  const bar = (field: 'files' | 'bytes', share: Share): VNode => {
    const percent = (100 * share[field]) / Math.max(1, ...shares.map((each) => each[field]));
    return (
      <td class={`bar ${field}`}>
        <svg width="100%" height="12" aria-hidden="true">
          <rect width={`${share[field] === 0 ? 0 : Math.max(0.7, percent).toFixed(1)}%`} height="12" rx="2" />
        </svg>
      </td>
    );
  };
  return (
    <section>
      <h2>{title}</h2>
      <table>
        <colgroup>
          {[28, 14, 22, 14, 22].map((percent) => (
            <col width={`${percent}%`} />
          ))}
        </colgroup>
        <thead>
          <tr>
            <th />
            <th class="number">Files</th>
            <th />
            <th class="number">Bytes</th>
            <th />
          </tr>
        </thead>
        <tbody>
          {shares.map((share) => (
            <tr>
              <td class="name">{share.name}</td>
              <td class="number">{formatNumber(share.files)}</td>
              {bar('files', share)}
              <td class="number">{formatBytes(share.bytes)}</td>
              {bar('bytes', share)}
            </tr>
          ))}
        </tbody>
      </table>
    </section>
  );
}
