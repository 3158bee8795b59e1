// Bundles each program into the folder given as the argument. A bundle starts in a fraction of the time that loading
// its modules one by one would take.

import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build, type BuildOptions } from 'esbuild';

const [outdir = 'dist/packaged'] = process.argv.slice(2);
rmSync(outdir, { recursive: true, force: true });

const page = build({
  entryPoints: ['index.html', 'icon.svg', 'page.css', 'page.tsx'].map((name) => `src/web/page/${name}`),
  outdir,
  bundle: true,
  minify: true,
  format: 'esm',
  target: 'es2022',
  loader: { '.html': 'copy', '.svg': 'copy' },
  logLevel: 'warning',
});

const PROGRAM_OPTIONS: BuildOptions = {
  outdir,
  loader: { '.sh': 'copy' },
  entryNames: '[name]',
  bundle: true,
  splitting: true,
  // Minified code is less to parse and to keep in memory, in every thread. Names are kept for stack traces. Lines are
  // kept short, because Node prints the whole source line of a crash.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 200,
  format: 'esm',
  platform: 'node',
  target: 'node20',
  // Prefer a package's ES modules, because their unused code can be left out.
  mainFields: ['module', 'main'],
  alias: { bullmq: 'bullmq/dist/esm/index.js' },
  external: [
    'koffi',
    'better-sqlite3',
    '@node-rs/crc32',
    '@alicloud/log',
    'ssh2-sftp-client',
    'webhdfs',
    '@azure/storage-blob',
    // These are optional dependencies of pg, BullMQ and ali-oss, which ferry does not use.
    'pg-native',
    'ioredis',
    'msgpackr-extract',
    'proxy-agent',
  ],
  // Bundled CommonJS packages still require Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
  logLevel: 'warning',
};
// Each program is built alone. Built together, they would share their common code as dozens of small chunks, and each
// chunk costs time to load.
const programs = readdirSync('src/bin').map((name) => build({ ...PROGRAM_OPTIONS, entryPoints: [`src/bin/${name}`] }));
await Promise.all([page, ...programs]).catch(() => process.exit(1));

// `deploy` uses the hash in the file `id` to tell whether a host already has this build.
const hash = createHash('sha256').update(readFileSync('package.json'));
for (const name of readdirSync(outdir).sort()) hash.update(readFileSync(join(outdir, name)));
writeFileSync(join(outdir, 'id'), hash.digest('hex').slice(0, 12));
