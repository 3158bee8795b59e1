import type { CatalogueEventPage } from '../../model/catalogue-update.ts';
import type { PathChange } from '../../model/path-change.ts';

/** What the helper process may call in its parent. */
export interface Caller {
  readonly heartbeat: () => void;
  /** The next two are for a dry run. */
  readonly eventsAfter: (sequence: number) => Promise<CatalogueEventPage>;
  readonly listChanges: (changes: PathChange[]) => Promise<void>;
}
