import { anyHome, inHome } from '../installation.ts';
import { EXIT, say, sayJson, warn, type ExitCode } from '../output.ts';
import { statusJson } from '../status-json.ts';
import { statusText } from '../status-text.ts';
import { readStatus } from '../status.ts';

export async function stat(job: string | undefined, { json = false }: { json?: boolean }): Promise<ExitCode> {
  const status = await inHome(await anyHome(), (installation) => readStatus(installation, job));
  if (json) {
    sayJson(statusJson(status));
  } else {
    say(...statusText(status));
    warn(...status.warnings);
  }
  return EXIT.done;
}
