// Draws progress bars on a terminal, each frame over the one before.

import { createLogUpdate } from 'log-update';
import stringWidth from 'string-width';
import { escapeMessage } from '../../model/escape.ts';
import { barLines } from './progress-text.ts';
import type { Progress } from './progress.ts';

/** A terminal with no size, such as a serial line, reports 0 rows and columns. log-update would draw nothing on it. */
const screen = {
  write: (text: string): boolean => process.stdout.write(text),
  get columns(): number {
    return process.stdout.columns || 80;
  },
  get rows(): number {
    return process.stdout.rows || 24;
  },
};

export function terminalProgress(): Progress {
  // To hide the cursor, log-update would install signal handlers that end the process before its daemons are stopped.
  const draw = createLogUpdate(screen as NodeJS.WriteStream, { showCursor: true });
  return {
    show(jobs) {
      // log-update would wrap long lines and drop the first ones. Cutting keeps each bar whole, and the first jobs shown.
      const lines = jobs.flatMap(barLines).slice(0, screen.rows - 1);
      if (lines.length === 0) draw.clear();
      else draw(lines.map((line) => truncate(escapeMessage(line), screen.columns - 1)).join('\n'));
    },
    clear: () => draw.clear(),
  };
}

/** A character may take two columns, as Chinese ones do. */
function truncate(line: string, maxColumns: number): string {
  if (stringWidth(line) <= maxColumns) return line;
  let kept = '';
  let columns = 0;
  for (const { segment } of new Intl.Segmenter().segment(line)) {
    columns += stringWidth(segment);
    if (columns > maxColumns) break;
    kept += segment;
  }
  return kept;
}
