/** What a run does with one entry in one phase. The planner chooses it, and `execute/actions/` has a handler for each. */
export type Action =
  /** Copy a file or a symbolic link, unless the overwrite policy keeps what the destination already has. */
  | 'copy'
  /** Check that the destination has the same as the source, and write nothing. */
  | 'compare'
  /** Make a directory, so that an empty one shows while the job is still running. */
  | 'make-directory'
  /** Give a directory the time and access of its source. */
  | 'set-metadata'
  /** Record that the entry is left out: a special file, or a link that the job does not keep. */
  | 'skip'
  /** Do nothing in this phase, because a later phase deals with the entry. */
  | 'pass';

/** Whether the action changes the destination. */
export function isWriting(action: Action): boolean {
  return action === 'copy' || action === 'make-directory' || action === 'set-metadata';
}
