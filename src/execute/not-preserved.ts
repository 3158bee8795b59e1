import { FerryError } from '../model/ferry-error.ts';
import type { JobSettings } from '../model/job.ts';
import type { Loss } from '../model/metadata.ts';
import { formatOwner, type Owner } from '../model/owner.ts';

const REMEDIES: Partial<Record<Loss, string>> = {
  owner: 'only root may give a file away, and only to an account that the destination knows or ownerMap names; ',
  setid: 'only root may set those bits; ',
};

/** The error for something that `preserve` names, and that the destination did not keep. `owner` is the one that was refused. */
export function notPreservedError({ preserve }: JobSettings, feature: Loss, owner?: Owner): FerryError {
  const rest = preserve.filter((each) => each !== feature).join();
  // Without a value, `preserve` keeps all that it can, and only counts the rest.
  const remedy = `${REMEDIES[feature] ?? ''}to do without it, set preserve=${rest}`;
  const what = owner === undefined ? feature : `owner ${formatOwner(owner)}`;
  return new FerryError('not-preserved', `the destination did not keep the ${what}, which preserve names; ${remedy}`);
}
