// Finding a file's copy, and the changes of one run.

import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import { changeLine, type PathChange } from '../../../model/path-change.ts';
import { formatNumber } from '../../../model/units.ts';
import { foundFileLines, type FoundFile } from '../../../output/commands/found-files.ts';
import type { JobJson } from '../../../output/status/json-types.ts';
import { useQuery } from '../client.ts';
import { Card, QueryState, timeText } from '../parts.tsx';
import { setQuery } from '../route.ts';

export function Files({ job, query }: { job: JobJson; query: URLSearchParams }): VNode {
  const run = Number(query.get('run') ?? job.run);
  return (
    <>
      <Find job={job} path={query.get('path') ?? ''} />
      {run > 0 && (
        <Card title={`What run ${run} has changed`}>
          <Changes job={job} run={run} />
        </Card>
      )}
    </>
  );
}

function Find({ job, path }: { job: JobJson; path: string }): VNode {
  const [typed, setTyped] = useState(path);
  const found = useQuery<{ files: FoundFile[]; isTruncated: boolean }>(
    path === '' ? undefined : `jobs/${job.id}/files?${new URLSearchParams({ path })}`,
  );
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    if (typed === path) found.refresh();
    setQuery({ path: typed });
  };
  return (
    <Card title="Find a file">
      <div class="body">
        <form class="search" onSubmit={onSubmit}>
          <input
            aria-label="Path"
            placeholder="A file, a folder, or a wildcard such as *.csv"
            value={typed}
            onInput={({ currentTarget }) => setTyped(currentTarget.value)}
          />
          <button class="primary">Find</button>
        </form>
        {path !== '' && <QueryState query={found} busyText="Looking…" />}
        {found.data?.files.length === 0 && <p class="note bad">The job has no copy of {path}</p>}
        {found.data?.isTruncated && <Truncated count={found.data.files.length} command="find" />}
        {found.data?.files.map((file) => (
          <div class={`note ${file.hasCopy ? 'good' : 'bad'}`}>
            <strong>{file.path}</strong>
            <pre>{foundFileLines(file, timeText).join('\n')}</pre>
          </div>
        ))}
      </div>
    </Card>
  );
}

function Changes({ job, run }: { job: JobJson; run: number }): VNode {
  const query = useQuery<{ changes: PathChange[]; isTruncated: boolean }>(`jobs/${job.id}/changes?run=${run}`, {
    version: job.runState ?? '',
  });
  return (
    <div class="body">
      <QueryState query={query} busyText="Reading the changes…" />
      {query.data && <ChangeList {...query.data} command="changes" />}
    </div>
  );
}

/** `command` is the console's, which gives the whole list. */
export function ChangeList({
  changes,
  isTruncated,
  command,
}: {
  changes: readonly PathChange[];
  isTruncated: boolean;
  command: string;
}): VNode {
  if (changes.length === 0) return <p class="quiet">No file is added, replaced, moved or trashed.</p>;
  return (
    <>
      <pre class="paths">{changes.map(changeLine).join('\n')}</pre>
      {isTruncated && <Truncated count={changes.length} command={command} />}
    </>
  );
}

function Truncated({ count, command }: { count: number; command: string }): VNode {
  return (
    <p class="note warn">
      These are only the first {formatNumber(count)}. The console's command <code>{command}</code> gives them all.
    </p>
  );
}
