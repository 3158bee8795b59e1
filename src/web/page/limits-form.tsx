// The priority and the limits of the selected jobs.

import type { VNode } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { PRIORITIES } from '../../model/job.ts';
import { formatExactSize } from '../../model/units.ts';
import type { JobJson } from '../../output/status/json-types.ts';

const VALUES = {
  priority: (job: JobJson): string => job.priority,
  maxBandwidth: ({ maxBandwidth }: JobJson): string => (maxBandwidth === null ? 'off' : formatExactSize(maxBandwidth)),
  maxFilesPerSecond: ({ maxFilesPerSecond }: JobJson): string => String(maxFilesPerSecond ?? 'off'),
};
type Name = keyof typeof VALUES;

interface Props {
  readonly jobs: readonly JobJson[];
  readonly isBusy: boolean;
  onEdit(): void;
  onApply(keys: Partial<Record<Name, string>>): unknown;
}

/** A field shows the value that all the jobs share. Only a field that has been changed, and is not blank, is sent. */
export function LimitsForm({ jobs, isBusy, onEdit, onApply }: Props): VNode {
  const [typed, setTyped] = useState<Partial<Record<Name, string>>>({});
  const sharedValueOf = (name: Name): string => {
    const values = new Set(jobs.map(VALUES[name]));
    return values.size === 1 ? [...values][0]! : '';
  };
  const inForce = (Object.keys(VALUES) as Name[]).map(sharedValueOf).join();
  useEffect(() => setTyped({}), [inForce]);
  const changes = Object.entries(typed).filter(
    ([name, text]) => text.trim() !== '' && text !== sharedValueOf(name as Name),
  );
  const field = (name: Name) => ({
    value: typed[name] ?? sharedValueOf(name),
    onInput({ currentTarget }: Event): void {
      const { value } = currentTarget as HTMLInputElement;
      setTyped((earlier) => ({ ...earlier, [name]: value }));
      onEdit();
    },
  });
  const onSubmit = (event: Event): void => {
    event.preventDefault();
    if (changes.length > 0) onApply(Object.fromEntries(changes));
  };
  return (
    <form class="limits" onSubmit={onSubmit}>
      <label>
        Priority
        <select {...field('priority')}>
          <option value="" hidden>
            several
          </option>
          {PRIORITIES.map((priority) => (
            <option>{priority}</option>
          ))}
        </select>
      </label>
      <label>
        Bandwidth
        <input {...field('maxBandwidth')} placeholder="50m, off" />
      </label>
      <label>
        Files a second
        <input {...field('maxFilesPerSecond')} placeholder="500, off" />
      </label>
      <button disabled={isBusy || changes.length === 0}>Apply</button>
    </form>
  );
}
