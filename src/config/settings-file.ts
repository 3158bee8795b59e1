import { closest, distance } from 'fastest-levenshtein';
import { Properties, type PropertyNode } from 'properties-file/parser';
import { FerryError, usageError } from '../model/ferry-error.ts';
import { isSecret, type Key, type KeyTable, type Values } from './key.ts';
import { unquoted } from './values.ts';

const MAX_VALUE_LENGTH = 16_384;
const MAX_ERRORS = 50;
/** For a key that may be repeated. Each pattern and each folder costs every file of the job some time. */
const MAX_REPEATS = 1000;

/** The keys of one file, read against a table. It gathers every mistake, so that all are reported at once. */
export class SettingsFile<Table extends KeyTable> {
  readonly errors: string[] = [];
  readonly warnings: string[] = [];
  readonly #fileName: string;
  readonly #table: Table;
  /** From each lower-case spelling to the key's name. */
  readonly #names = new Map<string, string>();
  /** Where each key was last set, such as `job.cfg:12`. */
  readonly #places = new Map<string, string>();
  readonly #values = new Map<string, unknown>();
  readonly #refused = new Set<string>();
  readonly #overridden = new Set<string>();
  #hasStrayLine = false;

  /** `overrides` are `KEY=VALUE` from the command line, and win over the file, which wins over `base`. */
  constructor(table: Table, fileName: string, content: string, overrides: readonly string[] = [], base: object = {}) {
    for (const [name, value] of Object.entries(base)) if (value !== undefined) this.#values.set(name, value);
    this.#table = table;
    this.#fileName = fileName;
    for (const [name, row] of Object.entries(table)) {
      for (const spelling of [name, ...(row.aliases ?? [])]) this.#names.set(spelling.toLowerCase(), name);
    }
    // The parser throws, and names no line, at the `\u` of `C:\users`. As `\U`, it gets the message for stray escapes.
    const parsable = content
      .replace(/\\\\|\\u(?![\da-f]{4})/gi, (escape) => escape.toUpperCase())
      .replace(/^([^\S\r\n]*[\w()/]+[^\S\r\n]*)[＝：]/gm, '$1=');
    for (const node of new Properties(parsable).getProperties()) {
      if (this.errors.length < MAX_ERRORS) this.#readLine(node);
    }
    for (const override of overrides) this.#readOverride(override);
  }

  /** A key that is unset, or whose value was refused, has its default. */
  get values(): Values<Table> {
    const entries = Object.entries(this.#table).map(([name, row]) => [
      name,
      this.#values.get(name) ?? (row.fallback === undefined ? undefined : row.parse(row.fallback)),
    ]);
    return Object.fromEntries(entries) as Values<Table>;
  }

  get overridden(): string[] {
    return [...this.#overridden];
  }

  /** Whether the operator may have meant to set this key, and failed: by its value, or on a line with no known key. */
  isInDoubt(name: keyof Table & string): boolean {
    return this.#refused.has(name) || (this.#hasStrayLine && !this.#values.has(name));
  }

  /** Runs a check that concerns one key. A mistake that it throws is noted against that key's line. */
  check<Result>(name: keyof Table & string, run: () => Result): Result | undefined {
    if (this.#refused.has(name)) return undefined;
    try {
      return run();
    } catch (error) {
      if (!(error instanceof FerryError)) throw error;
      this.#refused.add(name);
      this.errors.push(this.#about(name, error.message));
      return undefined;
    }
  }

  refuse(name: keyof Table & string, message: string): void {
    this.check(name, () => {
      throw usageError(message);
    });
  }

  required<Name extends keyof Table & string>(name: Name, remedy: string): Values<Table>[Name] {
    const value = this.values[name];
    // A mistyped key has had its message, and needs no second one for being missing.
    if (value === undefined && !this.isInDoubt(name)) this.refuse(name, `is missing or empty; ${remedy}`);
    return value;
  }

  warn(name: keyof Table & string, message: string): void {
    this.warnings.push(this.#about(name, message));
  }

  #about(name: string, message: string): string {
    return `${this.#places.get(name) ?? this.#fileName}: ${name}: ${message}`;
  }

  #readLine(node: PropertyNode): void {
    const place = `${this.#fileName}:${node.startingLineNumber}`;
    // Java's format knows three blanks. Pasted text brings others, such as the no-break and the full-width space.
    const key = node.key.trim();
    if (/^[#!＃]/.test(key) || (key === '' && /^([#!＃]|$)/.test(node.value.trim()))) return;
    const name = this.#resolve(key, place);
    if (name === undefined) return;
    const earlier = this.#places.get(name);
    const { isVerbatim = false, isRepeated = false } = this.#table[name] as Key;
    this.#set(name, place, isRepeated, () => {
      this.#checkSpelling(name, node);
      const value = (isVerbatim ? node.escapedValue : node.value).trim();
      // A quote that is written as an escape is meant.
      return /^\\u|\\u\w{4}$/.test(node.escapedValue.trim()) ? value : this.#bare(name, value);
    });
    if (earlier !== undefined && !isRepeated) this.warn(name, `is also set at ${earlier}; the last one wins`);
  }

  #readOverride(override: string): void {
    const equals = override.indexOf('=');
    if (equals < 0) {
      this.errors.push('--set takes KEY=VALUE');
      return;
    }
    const name = this.#resolve(override.slice(0, equals).trim(), '--set');
    if (name === undefined) return;
    const value = override.slice(equals + 1).trim();
    const adds = this.#overridden.has(name) && this.#table[name]?.isRepeated === true;
    this.#overridden.add(name);
    this.#set(name, '--set', adds, () => {
      if (isSecret(this.#table[name]?.secrecy, value) && !/^(\$\{env:\w+\})?$/.test(value)) {
        throw usageError('other users can see a command line; pass a secret as ${env:NAME}');
      }
      return this.#bare(name, value);
    });
  }

  #bare(name: string, value: string): string {
    const { support, mayMeanQuotes, isCommand } = this.#table[name] as Key;
    return support === 'inert' || isCommand ? value : unquoted(value, mayMeanQuotes);
  }

  #set(name: string, place: string, adds: boolean, read: () => string): void {
    const row = this.#table[name] as Key;
    this.#places.set(name, place);
    const earlier = (this.#values.get(name) ?? []) as unknown[];
    if (adds && earlier.length >= MAX_REPEATS) return this.refuse(name, `is set over ${MAX_REPEATS} times, the limit`);
    if (!adds) this.#values.delete(name);
    this.#refused.delete(name);
    this.check(name, () => {
      const value = read();
      if (value.length > MAX_VALUE_LENGTH) throw usageError(`is over ${MAX_VALUE_LENGTH} characters, the limit`);
      if (value === '') return;
      this.#values.set(name, adds ? earlier.concat(row.parse(value)) : row.parse(value));
      const warning = row.warn?.(value);
      if (warning !== undefined) this.warn(name, warning);
    });
  }

  /** Refuses text that Java's format would silently turn into something else. */
  #checkSpelling(name: string, node: PropertyNode): void {
    for (const line of node.rawLines.slice(1)) {
      const swallowed = this.#names.get(/^\s*([^\s=]+)\s*=/.exec(line)?.[1]?.toLowerCase() ?? '');
      if (swallowed !== undefined) throw usageError(`the \\ at the end of the line swallows ${swallowed}; remove it`);
    }
    if (this.#table[name]?.support !== 'built') return;
    if (node.value.includes('\ufffd')) throw usageError('the value is not UTF-8; save the file as UTF-8');
    if (/(^|\s)[#＃]\s|\s[#＃]/.test(node.escapedValue))
      throw usageError('a comment needs a line of its own; write a # that is meant as \\u0023');
    if (this.#table[name].isVerbatim) return;
    if (/\\[^\\u:=#! ]/.test(node.escapedValue.replaceAll('\\\\', ''))) {
      throw usageError('a single \\ starts an escape; separate folders with /, and write \\\\ for a backslash');
    }
  }

  #resolve(key: string, place: string): string | undefined {
    const spelling = key.toLowerCase();
    const name = this.#names.get(spelling) ?? this.#names.get(spelling.replace(/^(expresstunnel)\w+$/, '$1*'));
    if (name !== undefined) return name;

    this.#hasStrayLine = true;
    // Whatever follows a mistyped separator is a value, perhaps a secret, so it is never shown.
    const word = /^[\w()/]{0,64}/.exec(key)?.[0] ?? '';
    const nearest = closest(word.toLowerCase(), [...this.#names.keys()]);
    const edits = distance(word.toLowerCase(), nearest);
    const suggestion = this.#names.get(nearest);
    if (edits === 0) this.errors.push(`${place}: ${suggestion}: a plain = must follow the key`);
    else if (word === '' || (word.length > 24 && edits > 6)) this.errors.push(`${place}: not KEY=VALUE or a # comment`);
    else this.errors.push(`${place}: unknown key ${word}; did you mean ${suggestion}?`);
    return undefined;
  }
}
