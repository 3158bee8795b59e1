// What `survey --json` and the API give. Fields may be added, and none is renamed or removed.

export interface Amount {
  files: number;
  bytes: number;
}

export interface Share extends Amount {
  readonly name: string;
}

export type DecisionKind =
  | 'snapshots'
  | 'trash'
  | 'staging'
  | 'open'
  | 'archived'
  | 'unreadable'
  | 'unlisted'
  | 'absent'
  | 'special'
  | 'names'
  | 'packs';

/** Something to decide before a job copies the source. For `unlisted`, `files` counts directories. */
export interface SurveyDecision extends Amount {
  readonly kind: DecisionKind;
  readonly title: string;
  readonly advice: string;
  /** The first few paths, with `%` escapes as in the logs. */
  readonly examples: string[];
}

/** The totals are of what a job would copy: the files and symbolic links that its filters admit. */
export interface Survey extends Amount {
  readonly source: string;
  readonly surveyedAt: string;
  readonly directories: number;
  readonly links: number;
  readonly filtered: Amount;
  /** The lists by folder, type and owner have the largest shares, and then the rest as one. */
  readonly byFolder: readonly Share[];
  readonly bySize: readonly Share[];
  readonly byAge: readonly Share[];
  readonly byType: readonly Share[];
  readonly byOwner: readonly Share[];
  readonly decisions: readonly SurveyDecision[];
  readonly packs: { readonly smallFiles: number; readonly wouldHelp: boolean };
  readonly warnings: readonly string[];
}

export function addTo(amount: Amount, sizeBytes: number): void {
  amount.files += 1;
  amount.bytes += sizeBytes;
}
