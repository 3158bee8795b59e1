import { isDeepStrictEqual } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import { Properties, type PropertyNode } from 'properties-file/parser';
import { FerryError, KeyError, usageError } from '../model/ferry-error.ts';
import type { Caller, Fields } from './caller.ts';
import { isSecret, type Key, type KeyTable, type Values } from './key.ts';
import { unquoted } from './values.ts';

const MAX_VALUE_LENGTH = 16_384;
const MAX_ERRORS = 50;
const FIELD_POSITION = 'keys';
/** How often a key may be repeated. Each pattern and each folder adds some time to every file of the job. */
const MAX_REPEATS = 1000;

/** Reads the keys of one file against a table. It collects every error, so that all are reported at once. */
export class SettingsFile<Table extends KeyTable> {
  readonly mistakes: FerryError[] = [];
  readonly warnings: string[] = [];
  readonly #fileName: string;
  readonly #table: Table;
  /** Maps each spelling, in lower case, to the name of its key. */
  readonly #names = new Map<string, string>();
  /** Where each key was last set, such as `job.cfg:12`. */
  readonly #positions = new Map<string, string>();
  readonly #values = new Map<string, unknown>();
  readonly #refused = new Set<string>();
  readonly #overridden = new Set<string>();
  #hasUnknownKey = false;

  /** The caller's overrides win over the file, which wins over `base`. Its fields must not contradict the file. */
  constructor(
    table: Table,
    fileName: string,
    content: string,
    caller: Pick<Caller, 'overrides' | 'fields'> = { overrides: [] },
    base: object = {},
  ) {
    for (const [name, value] of Object.entries(base)) if (value !== undefined) this.#values.set(name, value);
    this.#table = table;
    this.#fileName = fileName;
    for (const [name, row] of Object.entries(table)) {
      for (const spelling of [name, ...(row.aliases ?? [])]) this.#names.set(spelling.toLowerCase(), name);
    }
    // The parser throws at the `\u` of `C:\users` without naming a line. Changed to `\U`, it gets the usual message for
    // a stray escape. A full-width `=` or `:` after a key becomes a plain `=`.
    const parsable = content
      .replace(/\\\\|\\u(?![\da-f]{4})/gi, (escape) => escape.toUpperCase())
      .replace(/^([^\S\r\n]*[\w()/]+[^\S\r\n]*)[＝：]/gm, '$1=');
    for (const node of new Properties(parsable).getProperties()) {
      if (this.mistakes.length < MAX_ERRORS) this.#readLine(node);
    }
    for (const [key, value] of Object.entries(caller.fields ?? {})) this.#readField(key, value);
    for (const override of caller.overrides) this.#readOverride(override);
  }

  get errors(): string[] {
    return this.mistakes.map(({ message }) => message);
  }

  /** A key that is unset, or whose value was refused, has its default. */
  get values(): Values<Table> {
    const entries = Object.entries(this.#table).map(([name, row]) => [
      name,
      this.#values.get(name) ?? (row.defaultText === undefined ? undefined : row.parse(row.defaultText)),
    ]);
    return Object.fromEntries(entries) as Values<Table>;
  }

  get overridden(): string[] {
    return [...this.#overridden];
  }

  /** Whether the file or the caller sets the key, and its value does not come from `base`. */
  isTyped(name: keyof Table & string): boolean {
    return this.#positions.has(name);
  }

  /** Whether the operator may have tried to set this key: its value was refused, or some line has no known key. */
  mayBeMistyped(name: keyof Table & string): boolean {
    return this.#refused.has(name) || (this.#hasUnknownKey && !this.#values.has(name));
  }

  /** Runs a check of one key. A `FerryError` that it throws becomes an error at that key's line. */
  check<Result>(name: keyof Table & string, run: () => Result): Result | undefined {
    if (this.#refused.has(name)) return undefined;
    try {
      return run();
    } catch (error) {
      if (!(error instanceof FerryError)) throw error;
      this.#refused.add(name);
      this.mistakes.push(new KeyError(name, error.message, this.#messageFor(name, error.message)));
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
    // A mistyped key already has an error, and needs no second one for being missing.
    if (value === undefined && !this.mayBeMistyped(name)) this.refuse(name, `is missing or empty; ${remedy}`);
    return value;
  }

  warn(name: keyof Table & string, message: string): void {
    this.warnings.push(this.#messageFor(name, message));
  }

  #messageFor(name: string, message: string): string {
    return `${this.#positions.get(name) ?? this.#fileName}: ${name}: ${message}`;
  }

  #readLine(node: PropertyNode): void {
    const position = `${this.#fileName}:${node.startingLineNumber}`;
    // Java's format trims only three kinds of space. Pasted text has others, such as no-break and full-width spaces.
    const key = node.key.trim();
    if (/^[#!＃]/.test(key) || (key === '' && /^([#!＃]|$)/.test(node.value.trim()))) return;
    const name = this.#keyNamed(key, position);
    if (name === undefined) return;
    const earlier = this.#positions.get(name);
    const { isVerbatim = false, isRepeated = false } = this.#table[name] as Key;
    this.#set(name, position, isRepeated, () => {
      this.#checkEscapes(name, node);
      const value = (isVerbatim ? node.escapedValue : node.value).trim();
      // A quote that is written as an escape is part of the value.
      return /^\\u|\\u\w{4}$/.test(node.escapedValue.trim()) ? value : this.#unquote(name, value);
    });
    if (earlier !== undefined && !isRepeated) this.warn(name, `is also set at ${earlier}; the last one wins`);
  }

  #readOverride(override: string): void {
    const equals = override.indexOf('=');
    if (equals < 0) {
      this.mistakes.push(usageError('--set takes KEY=VALUE'));
      return;
    }
    const name = this.#keyNamed(override.slice(0, equals).trim(), '--set');
    if (name === undefined) return;
    const value = override.slice(equals + 1).trim();
    const appends = this.#overridden.has(name) && this.#table[name]?.isRepeated === true;
    this.#overridden.add(name);
    this.#set(name, '--set', appends, () => {
      if (isSecret(this.#table[name]?.secrecy, value) && !/^(\$\{env:\w+\})?$/.test(value)) {
        throw usageError('other users can see a command line; pass a secret as ${env:NAME}');
      }
      return this.#unquote(name, value);
    });
  }

  #readField(key: string, typed: Fields[string]): void {
    const name = this.#keyNamed(key, FIELD_POSITION);
    if (name === undefined) return;
    const texts = typeof typed === 'string' ? [typed] : typed;
    const { isRepeated, secrecy } = this.#table[name] as Key;
    if (texts.length > 1 && !isRepeated) return this.refuse(name, 'takes one value');
    const positionInFile = this.#positions.get(name);
    const valueInFile = this.#values.get(name);
    this.#overridden.add(name);
    for (const [index, text] of (texts.length > 0 ? texts : ['']).entries())
      this.#set(name, FIELD_POSITION, index > 0, () => (secrecy === 'always' && text.trim() ? text : text.trim()));
    if (positionInFile && valueInFile !== undefined && !isDeepStrictEqual(valueInFile, this.#values.get(name)))
      this.refuse(name, `the job file gives it another value, at ${positionInFile}; remove one of the two`);
  }

  #unquote(name: string, value: string): string {
    const { support, mayMeanQuotes, isCommand } = this.#table[name] as Key;
    return support === 'inert' || isCommand ? value : unquoted(value, mayMeanQuotes);
  }

  #set(name: string, position: string, appends: boolean, read: () => string): void {
    const row = this.#table[name] as Key;
    this.#positions.set(name, position);
    const earlier = (this.#values.get(name) ?? []) as unknown[];
    if (appends && earlier.length >= MAX_REPEATS) {
      this.refuse(name, `is set over ${MAX_REPEATS} times, the limit`);
      return;
    }
    if (!appends) this.#values.delete(name);
    this.#refused.delete(name);
    this.check(name, () => {
      const value = read();
      if (value.length > MAX_VALUE_LENGTH) throw usageError(`is over ${MAX_VALUE_LENGTH} characters, the limit`);
      if (value === '') return;
      this.#values.set(name, appends ? earlier.concat(row.parse(value)) : row.parse(value));
      const warning = row.warn?.(value);
      if (warning !== undefined) this.warn(name, warning);
    });
  }

  /** Refuses text that Java's format would silently turn into something else. */
  #checkEscapes(name: string, node: PropertyNode): void {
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

  #keyNamed(key: string, position: string): string | undefined {
    const spelling = key.toLowerCase();
    const name = this.#names.get(spelling) ?? this.#names.get(spelling.replace(/^(expresstunnel)\w+$/, '$1*'));
    if (name !== undefined) return name;

    this.#hasUnknownKey = true;
    // Only the first word is shown. What follows a mistyped separator is a value, and may be a secret.
    const word = /^[\w()/]{0,64}/.exec(key)?.[0] ?? '';
    this.mistakes.push(usageError(`${position}: ${this.#unknownKeyText(word)}`));
    return undefined;
  }

  #unknownKeyText(word: string): string {
    const spelling = word.toLowerCase();
    const spellings = [...this.#names.keys()];
    const nearest = closest(spelling, spellings);
    const edits = distance(spelling, nearest);
    if (edits === 0) return `${this.#names.get(nearest)}: a plain = must follow the key`;
    if (word === '' || (word.length > 24 && edits > 6)) return 'not KEY=VALUE or a # comment';
    // A guess helps only if the word is a slip of the pen, or a part of a key's name.
    const isSlip = edits <= Math.max(1, Math.floor(word.length / 3));
    const guess = isSlip ? nearest : spellings.find((each) => word.length >= 4 && each.includes(spelling));
    const advice = guess === undefined ? `docs/keys.md lists the keys` : `did you mean ${this.#names.get(guess)}?`;
    return `unknown key ${word}; ${advice}`;
  }
}
