import type { StoreKind } from '../model/store-types.ts';
import type { Parse } from './values.ts';

/**
 * How a key's value is protected. A shared ledger that has a `ledgerSecret` encrypts all three kinds.
 * - `always`: every value is a secret.
 * - `if-password`: the value is a URL, which is a secret if it has a `USER:PASSWORD@` part.
 * - `identifier`: the value names an account. It is not a secret by itself.
 */
export type Secrecy = 'always' | 'if-password' | 'identifier';

/** A secret is refused on a command line, and by a shared ledger that has no `ledgerSecret`. */
export function isSecret(secrecy: Secrecy | undefined, value: string): boolean {
  return secrecy === 'always' || (secrecy === 'if-password' && value.includes('@'));
}

/** One row of the table of keys. */
export interface Key<Value = unknown> {
  /** A `built` key has an effect. An `inert` key is accepted and ignored. */
  readonly support: 'built' | 'inert';
  /** The description in docs/keys.md. */
  readonly meaning: string;
  readonly parse: Parse<Value>;
  /** The default, as it would be typed. */
  readonly defaultText?: string;
  /** Other spellings of the key that ossimport has used. */
  readonly aliases?: readonly string[];
  readonly secrecy?: Secrecy;
  /** `update` may change the key in a job that has begun, and a run in progress obeys the change. */
  readonly isLive?: boolean;
  /** `update` may change the key too, but a run that has begun keeps the value that it began with. */
  readonly isLiveFromNextRun?: boolean;
  /** The key means something only for these kinds of store. The dashboard's form shows it for no other. */
  readonly stores?: readonly StoreKind[];
  /** The side that `stores` speaks of, for a key whose name starts with neither `src` nor `dest`. */
  readonly side?: 'src' | 'dest';
  /** A backslash in the value is an ordinary character, as a pattern needs. It starts no escape. */
  readonly isVerbatim?: boolean;
  /** Quotes around the value might be part of it, so they are refused and not dropped. */
  readonly mayMeanQuotes?: boolean;
  /** The value is a shell command, so its quotes are kept. */
  readonly isCommand?: boolean;
  /** The key may be set several times. Its value is the list of all that were set. */
  readonly isRepeated?: boolean;
  /** Returns a warning for the operator about a value that is accepted, if there is one. */
  readonly warn?: (text: string) => string | undefined;
}

/** Returns undefined for a key that belongs to neither the source nor the destination. */
export function sideOf(name: string, { side }: Key): Key['side'] {
  return side ?? (/^(src|dest)[A-Z]/.exec(name)?.[1] as Key['side']);
}

export type KeyTable = Readonly<Record<string, Key>>;

/** A key that has a default always has a value. */
export type Values<Table extends KeyTable> = {
  readonly [Name in keyof Table]: Table[Name] extends { defaultText: string }
    ? ReturnType<Table[Name]['parse']>
    : ReturnType<Table[Name]['parse']> | undefined;
};

export function key<Value>(parse: Parse<Value>, meaning: string): Key<Value>;
export function key<Value>(
  parse: Parse<Value>,
  meaning: string,
  defaultText: string,
): Key<Value> & { defaultText: string };
export function key<Value>(parse: Parse<Value>, meaning: string, defaultText?: string): Key<Value> {
  return { support: 'built', parse, meaning, defaultText };
}

/** A key whose value is a secret and may be any text. */
export function password(meaning: string): Key<string> {
  return { ...key(String, meaning), secrecy: 'always', mayMeanQuotes: true };
}

export function live<Row extends Key>(row: Row): Row & { isLive: true } {
  return { ...row, isLive: true };
}

export function liveFromNextRun<Row extends Key>(row: Row): Row {
  return { ...row, isLiveFromNextRun: true };
}

export function onlyFor<Row extends Key>(stores: readonly StoreKind[], row: Row, side?: Key['side']): Row {
  return { ...row, stores, side };
}

export function repeated(parse: Parse<string>, meaning: string): Key<string[]> {
  return { ...key((value) => [parse(value)], meaning), isRepeated: true };
}

/** A key that is accepted with any value and has no effect, such as one that tunes ossimport's own processes. */
export function inert(reason: string, warningIfTrue?: string): Key<void> {
  return {
    support: 'inert',
    meaning: reason,
    parse: () => {},
    warn: (value) => (value.toLowerCase() === 'true' ? warningIfTrue : undefined),
  };
}

/** Gives several names the same row. */
export function sameRow<const Name extends string, Row extends Key>(names: Name[], row: Row): Record<Name, Row> {
  return Object.fromEntries(names.map((name) => [name, row])) as Record<Name, Row>;
}
