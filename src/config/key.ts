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
  /** `built` keys have an effect, and `inert` ones have no meaning in ferry. */
  readonly support: 'built' | 'inert';
  /** For the reference page. */
  readonly meaning: string;
  readonly parse: Parse<Value>;
  /** The default, as it would be typed. */
  readonly fallback?: string;
  /** Older spellings. */
  readonly aliases?: readonly string[];
  readonly secrecy?: Secrecy;
  /** `update` may change the key in a job that has begun. */
  readonly isLive?: boolean;
  /** A pattern, in which a backslash is itself. */
  readonly isVerbatim?: boolean;
  /** Quotes round it could be part of it. */
  readonly mayMeanQuotes?: boolean;
  /** A shell will read it, quotes and all. */
  readonly isCommand?: boolean;
  /** Each line adds to the value, which is a list. */
  readonly isRepeated?: boolean;
  /** What to tell the operator about a value that is accepted. */
  readonly warn?: (text: string) => string | undefined;
}

export type KeyTable = Readonly<Record<string, Key>>;

/** A key that has a default always has a value. */
export type Values<Table extends KeyTable> = {
  readonly [Name in keyof Table]: Table[Name] extends { fallback: string }
    ? ReturnType<Table[Name]['parse']>
    : ReturnType<Table[Name]['parse']> | undefined;
};

export function key<Value>(parse: Parse<Value>, meaning: string): Key<Value>;
export function key<Value>(parse: Parse<Value>, meaning: string, fallback: string): Key<Value> & { fallback: string };
export function key<Value>(parse: Parse<Value>, meaning: string, fallback?: string): Key<Value> {
  return { support: 'built', parse, meaning, fallback };
}

/** A key whose value is a secret and may be any text. */
export function password(meaning: string): Key<string> {
  return { ...key(String, meaning), secrecy: 'always', mayMeanQuotes: true };
}

export function live<Row extends Key>(row: Row): Row & { isLive: true } {
  return { ...row, isLive: true };
}

export function repeated(parse: Parse<string>, meaning: string): Key<string[]> {
  return { ...key((value) => [parse(value)], meaning), isRepeated: true };
}

/** Accepted with any value, since it concerns another store, a feature that is off, or ossimport's own insides. */
export function inert(reason: string, warningIfTrue?: string): Key<void> {
  return {
    support: 'inert',
    meaning: reason,
    parse: () => {},
    warn: (value) => (value.toLowerCase() === 'true' ? warningIfTrue : undefined),
  };
}

/** Gives several names the same row. */
export function each<const Name extends string, Row extends Key>(names: Name[], row: Row): Record<Name, Row> {
  return Object.fromEntries(names.map((name) => [name, row])) as Record<Name, Row>;
}
