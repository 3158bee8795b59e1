/** Returns a command as the operator would type it. `console.sh` sets `FERRY_COMMAND` to its own name. */
export function commandLine(commandArguments: string): string {
  return `${process.env.FERRY_COMMAND ?? 'ferry'} ${commandArguments}`;
}
