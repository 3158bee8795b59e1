// The tables of a survey: files and bytes by top folder, size, age, type and owner.

import type { Entry } from '../../../model/entry.ts';
import { escapeBytes } from '../../../model/escape.ts';
import { lineOf } from '../../../model/manifest.ts';
import { principalOf } from '../../../model/owner.ts';
import { addTo, type Amount, type Share, type Survey } from '../../../model/survey.ts';
import { KIB, MIB } from '../../../model/units.ts';
import { findAccount } from '../../../system/user-database.ts';
import { SpillMap } from '../../../util/spill-map.ts';

const SHOWN_SHARES = 15;
const MAX_SHARES_IN_MEMORY = 10_000;
const DAY_MS = 86_400_000;

/** A value belongs to the first range whose limit it is under. */
type Ranges = readonly (readonly [limit: number, name: string])[];

const SIZES: Ranges = [
  [1, 'empty'],
  [4 * KIB, 'under 4 KiB'],
  [64 * KIB, '4 to 64 KiB'],
  [MIB, '64 KiB to 1 MiB'],
  [16 * MIB, '1 to 16 MiB'],
  [256 * MIB, '16 to 256 MiB'],
  [4096 * MIB, '256 MiB to 4 GiB'],
  [Infinity, '4 GiB or more'],
];

const AGES: Ranges = [
  [-DAY_MS, 'in the future'],
  [DAY_MS, 'under a day'],
  [7 * DAY_MS, '1 to 7 days'],
  [30 * DAY_MS, '7 to 30 days'],
  [365 * DAY_MS, '30 days to a year'],
  [3 * 365 * DAY_MS, '1 to 3 years'],
  [Infinity, '3 years or more'],
];

export class Breakdowns {
  readonly #nowMs = Date.now();
  readonly #sizes = new Histogram(SIZES);
  readonly #ages = new Histogram(AGES);
  readonly #folders = new Ranking();
  readonly #types = new Ranking();
  readonly #owners = new Ranking();

  add({ path, kind, sizeBytes, mtimeUs, metadata, manifest }: Entry): void {
    const slash = path.indexOf('/');
    const owner = ((manifest && lineOf(manifest).metadata) ?? metadata)?.owner;
    this.#sizes.add(sizeBytes, sizeBytes);
    this.#ages.add(this.#nowMs - mtimeUs / 1000, sizeBytes);
    this.#folders.add(slash < 0 ? '(at the top)' : path.slice(0, slash + 1), sizeBytes);
    this.#types.add(kind === 'symlink' ? '(symbolic link)' : extensionOf(path), sizeBytes);
    this.#owners.add(String(owner?.user ?? '(not shown by the store)'), sizeBytes);
  }

  /** With `hasLocalOwners`, a numeric owner is given the name that this machine has for it. */
  result(hasLocalOwners: boolean): Pick<Survey, 'byFolder' | 'bySize' | 'byAge' | 'byType' | 'byOwner'> {
    const ownerName = (name: string): string => {
      const id = principalOf(name);
      return (hasLocalOwners && typeof id === 'number' && findAccount('user', id)?.name) || name;
    };
    return {
      byFolder: this.#folders.largest(escapeBytes),
      bySize: this.#sizes.shares,
      byAge: this.#ages.shares.filter(({ files }, index) => index > 0 || files > 0),
      byType: this.#types.largest(escapeBytes),
      byOwner: this.#owners.largest(ownerName),
    };
  }
}

/** An ending of digits alone, as in `app.log.3`, is no type. */
function extensionOf(path: string): string {
  return /(?<=[^/])\.(?=\d*[a-z])[a-z\d]{1,10}$/i.exec(path.slice(-12))?.[0].toLowerCase() ?? '(no extension)';
}

class Histogram {
  readonly shares: readonly Share[];
  readonly #ranges: Ranges;

  constructor(ranges: Ranges) {
    this.#ranges = ranges;
    this.shares = ranges.map(([, name]) => ({ name, files: 0, bytes: 0 }));
  }

  add(value: number, sizeBytes: number): void {
    addTo(this.shares.at(this.#ranges.findIndex(([limit]) => value < limit)) as Share, sizeBytes);
  }
}

/** Adds up amounts by name. There may be millions of names, as when each customer has a top folder. */
class Ranking {
  readonly #recent = new Map<string, Amount>();
  readonly #all = new SpillMap<Amount>();

  add(name: string, sizeBytes: number): void {
    let amount = this.#recent.get(name);
    if (amount === undefined) {
      if (this.#recent.size === MAX_SHARES_IN_MEMORY) this.#flush();
      amount = { files: 0, bytes: 0 };
      this.#recent.set(name, amount);
    }
    addTo(amount, sizeBytes);
  }

  /** A share counts as large by its bytes or by its files, whichever is the greater part of the whole. */
  largest(nameOf: (name: string) => string): Share[] {
    this.#flush();
    const total = { files: 0, bytes: 0 };
    for (const share of this.#shares()) addAmount(total, share, 1);
    const weightOf = ({ files, bytes }: Amount): number => Math.max(files / total.files, bytes / (total.bytes || 1));
    const largest: Share[] = [];
    let count = 0;
    for (const share of this.#shares()) {
      count += 1;
      if (largest.length === SHOWN_SHARES && weightOf(share) <= weightOf(largest.at(-1) as Share)) continue;
      largest.push(share);
      largest.sort((a, b) => weightOf(b) - weightOf(a)).splice(SHOWN_SHARES);
    }
    for (const share of largest) addAmount(total, share, -1);
    const rest = count > largest.length ? [{ name: `(${count - largest.length} others)`, ...total }] : [];
    const named = largest.map((share) => ({ ...share, name: nameOf(share.name) }));
    return [...named.sort((a, b) => b.bytes - a.bytes || b.files - a.files), ...rest];
  }

  *#shares(): Generator<Share> {
    for (const name of this.#all.keys()) yield { name, ...(this.#all.get(name) as Amount) };
  }

  #flush(): void {
    for (const [name, amount] of this.#recent) {
      addAmount(amount, this.#all.get(name) ?? { files: 0, bytes: 0 }, 1);
      this.#all.set(name, amount);
    }
    this.#recent.clear();
  }
}

function addAmount(sum: Amount, { files, bytes }: Amount, sign: 1 | -1): void {
  sum.files += sign * files;
  sum.bytes += sign * bytes;
}
