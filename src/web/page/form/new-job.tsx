// The form that checks, surveys and submits a job.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { JobRequestBody } from '../../../app/api/action-types.ts';
import type { PathChange } from '../../../model/path-change.ts';
import type { Survey } from '../../../model/survey.ts';
import { formatCount } from '../../../model/units.ts';
import { type JobJson, type SettingsJson } from '../../../output/status/json-types.ts';
import type { KeyJson } from '../../api-types.ts';
import { useCommand, useQuery, type Reply } from '../client.ts';
import { ChangeList } from '../job/files.tsx';
import { ActionButton, Card, QueryState } from '../parts.tsx';
import { jobAddress } from '../route.ts';
import { JOB_FILE, useDraft } from './draft.ts';
import { filledFieldsOf, textsOf, useKeys, type Texts } from './fields.ts';
import { FormFooter, KeyForm } from './key-form.tsx';
import { SurveyResult } from './survey-form.tsx';

interface Props {
  /** The name of a job whose settings the form starts with. */
  readonly templateJob: string | undefined;
  readonly jobs: readonly JobJson[];
  onSubmitted(): void;
}

type Answer = Survey & { changes: PathChange[]; isTruncated: boolean; name: string };

export function NewJob(props: Props): VNode {
  const { templateJob } = props;
  const keys = useKeys();
  const template = useQuery<SettingsJson>(templateJob && `jobs/${templateJob}/settings`);
  if (keys === undefined || (templateJob !== undefined && template.data === undefined))
    return <QueryState query={template} busyText="Loading…" />;
  const initial = template.data && { ...textsOf(template.data, keys), jobName: `${templateJob}-copy` };
  return <JobForm {...props} keys={keys} initial={initial} secretKeys={template.data?.secretKeys ?? []} />;
}

function JobForm({
  templateJob,
  jobs,
  onSubmitted,
  keys,
  initial,
  secretKeys,
}: Props & { keys: readonly KeyJson[]; initial?: Texts; secretKeys: readonly string[] }): VNode {
  const command = useCommand<Answer>({ endsWithView: true });
  const draft = useDraft(`new-${templateJob ?? ''}`, keys, command, initial);
  /** The last request to submit the job, while its answer is shown. */
  const [submitted, setSubmitted] = useState<JobRequestBody>();
  const { texts } = draft;
  const { reply, isBusy } = command;
  const send = async (path: string, options: object): Promise<Reply<Answer>> => {
    setSubmitted(path === 'jobs' ? options : undefined);
    const answer = await command.send(path, {
      config: texts[JOB_FILE] ?? '',
      keys: filledFieldsOf(texts, keys),
      ...options,
    });
    draft.setMistakes(answer.mistakes);
    return answer;
  };
  const submit = async (options: JobRequestBody): Promise<void> => {
    const { errors, warnings, name } = await send('jobs', { contact: true, ...options });
    if (errors.length > 0 || name === undefined) return;
    draft.discard();
    onSubmitted();
    if (warnings.length === 0) location.hash = jobAddress(name);
  };
  const namesake = jobs.find(({ name }) => name.toLowerCase() === texts.jobName?.trim().toLowerCase());
  const isRefusedByStores =
    submitted?.contact &&
    reply?.status === 409 &&
    reply.mistakes?.length &&
    reply.mistakes.every(({ key }) => key !== 'jobName');
  return (
    <>
      <header class="title">
        <h2>{templateJob === undefined ? 'New job' : `New job, copied from ${templateJob}`}</h2>
      </header>
      {secretKeys.length > 0 && <p class="note warn">Secrets are not copied. Type {secretKeys.join(' and ')} again.</p>}
      <details class="card">
        <summary>Paste a job file</summary>
        <div class="field body">
          <textarea
            aria-label="Job file"
            rows={8}
            spellcheck={false}
            value={texts[JOB_FILE] ?? ''}
            onInput={({ currentTarget }) => draft.edit(JOB_FILE, currentTarget.value)}
          />
          <small>The fields below add to it. A key that has one value here and another there is refused.</small>
        </div>
      </details>
      <KeyForm keys={keys} texts={texts} mistakes={draft.mistakes} onEdit={draft.edit} />
      {reply?.changes && (
        <Card title="What a run would change">
          <div class="body">
            <ChangeList changes={reply.changes} isTruncated={reply.isTruncated === true} command="check --list" />
          </div>
        </Card>
      )}
      {reply?.surveyedAt && <SurveyResult survey={reply as Survey} />}
      <FormFooter reply={reply}>
        {isBusy && (
          <>
            <span class="quiet">Asking the source and the destination…</span>
            <button onClick={command.reset}>Stop</button>
          </>
        )}
        {reply?.name !== undefined && <a href={jobAddress(reply.name)}>Show the job</a>}
        {!isBusy && reply?.name === undefined && (
          <>
            {isRefusedByStores ? (
              <button onClick={() => submit({ ...submitted, contact: false })}>Submit all the same</button>
            ) : null}
            <button onClick={() => send('survey', {})}>Survey</button>
            <button onClick={() => send('check', { contact: true, list: true })}>Check</button>
            <button onClick={() => submit({ hold: true })}>Create, and hold</button>
            {namesake && (
              <ActionButton
                label={`Replace ${namesake.name}`}
                onAct={() => submit({ replace: true })}
                question={{
                  title: `Replace the job ${namesake.name}?`,
                  text:
                    'With the same source and destination, it keeps its history, and copies nothing twice. Otherwise it is cancelled, and ' +
                    `ferry forgets the record of its ${formatCount(namesake.files.total, 'file')}.`,
                  answer: 'Replace',
                }}
              />
            )}
            <button class="primary" onClick={() => submit({})}>
              Submit
            </button>
          </>
        )}
      </FormFooter>
    </>
  );
}
