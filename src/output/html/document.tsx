// The frame of a page that ferry writes to a file. It has no script, and loads nothing.

import type { ComponentChildren } from 'preact';
import { renderToString } from 'preact-render-to-string';

const BASE_STYLE = `
@page { margin: 16mm }
* { box-sizing: border-box }
body { max-width: 190mm; margin: 24px auto; padding: 0 12px; color: #17212e; background: #fff;
  font: 10pt/1.4 system-ui, sans-serif; font-variant-numeric: tabular-nums; overflow-wrap: anywhere; print-color-adjust: exact }
h1 { margin: 0 0 2px; font-size: 19pt }
h2 { margin: 14px 0 4px; font-size: 11.5pt; break-after: avoid }
p { margin: 4px 0 }
table { width: 100%; border-collapse: collapse }
tr { break-inside: avoid }
th, td { padding: 3px 10px 3px 0; border-top: 1px solid #d8dee6; text-align: left; vertical-align: top }
th, .quiet { color: #55627a; font-weight: 500 }
code, pre { margin: 0; font: 8pt/1.5 ui-monospace, monospace; white-space: pre-wrap }
@media print { body { margin: 0; padding: 0 } }`;

/** Preact inserts every string as text, so a file name cannot become markup. `style` must not come from a user. */
export function htmlDocument(title: string, style: string, body: ComponentChildren): string {
  const page = (
    <html lang="en">
      <head>
        <meta charset="utf-8" />
        <meta name="viewport" content="width=device-width, initial-scale=1" />
        <meta http-equiv="content-security-policy" content="default-src 'none'; style-src 'unsafe-inline'" />
        <title>{title}</title>
        <style dangerouslySetInnerHTML={{ __html: BASE_STYLE + style }} />
      </head>
      <body>{body}</body>
    </html>
  );
  return `<!doctype html>\n${renderToString(page)}\n`;
}

/** Returns `yyyy-MM-dd HH:mm:ss UTC` for a time in ISO 8601. */
export function utcText(time: string): string {
  return `${time.slice(0, 19).replace('T', ' ')} UTC`;
}
