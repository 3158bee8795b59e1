// The results of the use cases that change a job, and the lines for each. Scripts match lines such as
// `submit job:NAME success!`, so they do not change.

import type { Acceptance } from '../../ledger/remedies.ts';
import { commandLine } from '../../model/command-line.ts';
import type { Role } from '../../model/member.ts';
import { formatCount } from '../../model/units.ts';
import type { Messages } from './messages.ts';

export interface SubmitResult {
  readonly name: string;
  readonly isHeld: boolean;
  /** What has become of an earlier job of this name. */
  readonly replaced?: 'continued' | 'cleaned';
  /** The daemons that the job needs, and that are not running. */
  readonly missingRoles: readonly Role[];
}

const REPLACED = {
  continued:
    'It has the same source and destination as before, so it keeps its history, and its next run copies only changes',
  cleaned: 'The earlier job of this name had another type, source or destination, so it was cleaned',
};

/** What each action says if the job was already in the state that it asks for. */
const UNCHANGED = {
  pause: 'is paused already',
  resume: 'is not paused',
  cancel: 'is cancelled already',
  trigger: 'waits for its last run already',
  finish: 'waits for its last run already',
};

export interface ControlResult {
  readonly action: keyof typeof UNCHANGED;
  readonly name: string;
  readonly hasChanged: boolean;
  /** A run was added to a job that is paused or held. */
  readonly needsResume?: boolean;
  /** The daemons that the job needs, and that are not running. */
  readonly missingRoles?: readonly Role[];
}

export interface UpdateResult {
  readonly name: string;
  /** The changed keys that a run which has begun does not obey. */
  readonly nextRunKeys: readonly string[];
  readonly hasNextRun: boolean;
}

export interface RetryResult {
  readonly name: string;
  /** The new job that tries the failures, if one was asked for. */
  readonly childName: string | undefined;
  /** Undefined if there was nothing to retry. It is 0 if a run was reopened that has no failed file. */
  readonly failures: number | undefined;
}

export function submitMessages({ name, isHeld, replaced, missingRoles }: SubmitResult): Messages {
  const output = [successLine('submit', name)];
  if (replaced !== undefined) output.push(REPLACED[replaced]);
  if (isHeld) output.push(`It starts with ${commandLine(`resume ${name}`)}`);
  return { output, warnings: missingDaemonsWarnings(missingRoles), errors: [] };
}

export function controlMessages({ action, name, hasChanged, needsResume, missingRoles = [] }: ControlResult): Messages {
  const line = hasChanged ? successLine(action, name) : `job ${name} ${UNCHANGED[action]}`;
  const warnings = needsResume ? [`the run waits for ${commandLine(`resume ${name}`)}`] : [];
  return { output: [line], warnings: [...warnings, ...missingDaemonsWarnings(missingRoles)], errors: [] };
}

export function acceptanceLine(acceptance: Acceptance): string {
  // The last clause of a cause is advice, which the operator has just followed.
  if ('cause' in acceptance) return `accepted: ${acceptance.cause.replace(/;[^;]*$/, '')}`;
  return `dismissed: what failed in run ${acceptance.dismissedRuns.join(', ')}, which the destination goes without`;
}

export function cleanMessages({ name }: { name: string }): Messages {
  return { output: [successLine('clean', name)], warnings: [], errors: [] };
}

export function updateMessages({ name, nextRunKeys, hasNextRun }: UpdateResult): Messages {
  const output = [successLine('update', name)];
  if (nextRunKeys.length === 0) return { output, warnings: [], errors: [] };
  const note = `the change of ${nextRunKeys.join(', ')} applies from the next run`;
  if (hasNextRun) return { output: [...output, note], warnings: [], errors: [] };
  return {
    output,
    warnings: [`${note}, and none is planned; to make one: ${commandLine(`finish ${name}`)}`],
    errors: [],
  };
}

export function retryMessages(result: RetryResult): Messages {
  return { output: [retryLine(result)], warnings: [], errors: [] };
}

export function successLine(command: string, jobName: string): string {
  return `${command} job:${jobName} success!`;
}

/** Returns one warning, or none if no role is missing. */
export function missingDaemonsWarnings(roles: readonly Role[]): string[] {
  return roles.length === 0 ? [] : [`jobs wait for ${missingDaemonsText(roles)}`];
}

export function missingDaemonsText(roles: readonly Role[]): string {
  return `daemons that are not running (${roles.join(', ')}); to start them: ${commandLine('start')}`;
}

function retryLine({ name, childName, failures }: RetryResult): string {
  if (failures === undefined) return `job ${name} has nothing to retry`;
  const count = formatCount(failures, 'failure');
  if (childName !== undefined) return `${successLine('submit', childName)} It tries ${count} of ${name} again`;
  return failures > 0 ? `${successLine('retry', name)} ${count} will be tried again` : successLine('retry', name);
}
