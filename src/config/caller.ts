/** The values of a form or a request, by key. Each is taken as it is, with no escapes or quotes. A list repeats its key. */
export type Fields = Readonly<Record<string, string | readonly string[]>>;

export interface TypedSettings {
  /** Each key that has a value, as it would be typed. */
  readonly keys: Fields;
  /** The keys that have a value too, which is a secret. */
  readonly secretKeys: readonly string[];
}

/** What the command that reads a job file adds to it. */
export interface Caller {
  /** The directory that relative paths start at. */
  readonly directory: string;
  readonly environment: NodeJS.ProcessEnv;
  /** The `KEY=VALUE` arguments of `--set`, which win over the file. */
  readonly overrides: readonly string[];
  readonly fields?: Fields;
}
