// The commands that messages tell the operator to type.

/** Returns a command as the operator would type it. `console.sh` sets `FERRY_COMMAND` to its own name. */
export function commandLine(commandArguments: string): string {
  return `${process.env.FERRY_COMMAND ?? 'ferry'} ${commandArguments}`;
}

/**
 * Stands for a command in a cause that the ledger stores. A store does not know its job's name, and a daemon does not know
 * how the reader starts the console. `withJobCommands` fills both in.
 */
export function jobCommand(command: string, options = ''): string {
  return `ferry ${command} JOB ${options}`.trim();
}

export function withJobCommands(text: string, jobName: string): string {
  return text.replace(/\bferry (\w+) JOB\b/g, (_, command: string) => commandLine(`${command} ${jobName}`));
}

/** Makes one word of the text for `sh`. */
export function shellWord(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
