/** What a run does, or would do, to one path at the destination. `changes` and `check --list` print these. */
export interface PathChange {
  /** Only a dry run has `compared`: the run would read both sides, and replace the copy if it differs. */
  readonly change: 'added' | 'replaced' | 'compared' | 'moved' | 'trashed';
  /** The path from the job's prefix, with `%` escapes as in the logs. */
  readonly path: string;
  /** The earlier path of a moved file. */
  readonly from?: string;
}

/** The fields are separated by tabs, which no escaped path has. */
export function changeLine({ change, path, from }: PathChange): string {
  return from === undefined ? `${change}\t${path}` : `${change}\t${path}\t${from}`;
}
