import type { Survey } from '../../model/survey.ts';
import { htmlDocument, utcText } from './document.tsx';
import { SurveyView } from './survey-view.tsx';

const STYLE = `
.totals { font-size: 12pt; font-weight: 600 }
.decision { margin: 6px 0; padding: 6px 10px; border-left: 3px solid #a85c00; background: #fbf3e9; break-inside: avoid }
section { break-inside: avoid }
table { table-layout: fixed }
.number { text-align: right }
.bar { vertical-align: middle }
.bar svg { display: block }
.files rect { fill: #0b6bcb }
.bytes rect { fill: #7c4dcc }`;

export function surveyPage(survey: Survey): string {
  return htmlDocument(
    `Survey of ${survey.source}`,
    STYLE,
    <>
      <h1>Survey</h1>
      <p class="quiet">
        {survey.source}, as listed from {utcText(survey.surveyedAt)}
      </p>
      <SurveyView survey={survey} />
    </>,
  );
}
