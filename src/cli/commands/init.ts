import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { formatCount } from '../../model/units.ts';
import { PACKAGE_ROOT } from '../../process/programs.ts';
import { anyHome } from '../installation.ts';
import { commandLine, EXIT, print, type ExitCode } from '../output.ts';

export async function init(): Promise<ExitCode> {
  const [examples, folder] = [join(PACKAGE_ROOT, 'conf'), join((await anyHome()).directory, 'conf')];
  const names = readdirSync(examples).filter((name) => /\.(cfg|list|properties)$/.test(name));
  const missing = names.filter((name) => !existsSync(join(folder, name)));
  mkdirSync(folder, { recursive: true });
  for (const name of missing) {
    const text = readFileSync(join(examples, name), 'utf8');
    // The package may be a home itself, whose ledger this one must not share.
    writeFileSync(join(folder, name), name === 'sys.properties' ? text.replace(/^(?=[^#\r\n])/gm, '#') : text, {
      mode: 0o600,
    });
  }
  const kept = names.length - missing.length;
  print(
    `wrote ${formatCount(missing.length, 'example')} into ${folder}${kept > 0 ? `, and left ${kept} that were there` : ''}`,
    `Edit one, then: ${commandLine(`check ${join(folder, 'local_job.cfg')}`)}`,
  );
  return EXIT.done;
}
