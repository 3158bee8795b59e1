// Surveys: of a source that the operator describes, and of a job's own.

import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import type { Survey } from '../../../model/survey.ts';
import { surveyPage } from '../../../output/html/survey-page.tsx';
import { SurveyView } from '../../../output/html/survey-view.tsx';
import type { JobJson } from '../../../output/status/json-types.ts';
import type { KeyJson } from '../../api-types.ts';
import { save, useCommand, type Command } from '../client.ts';
import { Card } from '../parts.tsx';
import { useDraft } from './draft.ts';
import { filledFieldsOf, useKeys } from './fields.ts';
import { FormFooter, KeyForm } from './key-form.tsx';

export function SurveyForm(): VNode | null {
  const keys = useKeys()?.filter(
    ({ section, side }) => section === 'Filters' || (section === 'Stores' && side === 'src'),
  );
  return keys === undefined ? null : <SourceForm keys={keys} />;
}

function SourceForm({ keys }: { keys: readonly KeyJson[] }): VNode {
  const command = useCommand<Survey>({ endsWithView: true });
  const draft = useDraft('survey', keys, command);
  const start = async (): Promise<void> =>
    draft.setMistakes((await command.send('survey', { keys: filledFieldsOf(draft.texts, keys) })).mistakes);
  return (
    <>
      <header class="title">
        <h2>Survey a source</h2>
      </header>
      <KeyForm keys={keys} texts={draft.texts} mistakes={draft.mistakes} onEdit={draft.edit} />
      <SurveyRun command={command} onStart={start} />
    </>
  );
}

export function JobSurvey({ job }: { job: JobJson }): VNode {
  const command = useCommand<Survey>({ endsWithView: true });
  return <SurveyRun command={command} onStart={() => command.send(`jobs/${job.id}/survey`)} />;
}

function SurveyRun({
  command: { reply, isBusy, reset },
  onStart,
}: {
  command: Command<Survey>;
  onStart(): unknown;
}): VNode {
  return (
    <>
      {reply?.surveyedAt && <SurveyResult survey={reply as Survey} />}
      <FormFooter reply={reply?.surveyedAt ? undefined : reply}>
        <span class="quiet">
          {isBusy
            ? 'Listing the source. Leaving this view ends the survey.'
            : 'A survey lists the whole source, and changes nothing.'}
        </span>
        <button class={isBusy ? '' : 'primary'} onClick={isBusy ? reset : onStart}>
          {isBusy ? 'Stop' : 'Start the survey'}
        </button>
      </FormFooter>
    </>
  );
}

export function SurveyResult({ survey }: { survey: Survey }): VNode {
  const body = useRef<HTMLDivElement>(null);
  useEffect(() => body.current?.parentElement?.scrollIntoView(), []);
  const saveButton = (
    <button onClick={() => save(new Blob([surveyPage(survey)], { type: 'text/html' }), 'survey.html')}>
      Save as a page
    </button>
  );
  return (
    <Card title={`Survey of ${survey.source}`} tools={saveButton}>
      <div class="body" ref={body}>
        <SurveyView survey={survey} />
      </div>
    </Card>
  );
}
