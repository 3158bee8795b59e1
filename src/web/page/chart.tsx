// The rate of all jobs, under the limits of the same hours.

import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { formatRate, KIB, MIB } from '../../model/units.ts';
import { SPANS, type Span, type ThroughputJson } from '../api-types.ts';
import { useReading } from './client.ts';
import { Card } from './parts.tsx';

const [HEIGHT, TOP, BOTTOM, LEFT, RIGHT] = [220, 14, 26, 96, 28];
const NAMES: Readonly<Record<Span, string>> = { minutes: '10 minutes', hour: 'Hour', day: 'Today' };
const TICK_MINUTES: Readonly<Record<Span, number>> = { minutes: 2, hour: 10, day: 180 };
const LINES = 4;

export function Chart(): VNode {
  const [span, setSpan] = useState<Span>('minutes');
  const { answer } = useReading<ThroughputJson>(`throughput?span=${span}`, 2000);
  const frame = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry!.contentRect.width));
    observer.observe(frame.current!);
    return () => observer.disconnect();
  }, []);
  const tools = (
    <>
      <span class="legend">
        <i class="rate" />
        All jobs
        <i class="limit" />
        Workers' limit
        <i class="limit job" />A job's limit
      </span>
      <div class="tabs">
        {SPANS.map((each) => (
          <button aria-pressed={each === span} onClick={() => setSpan(each)}>
            {NAMES[each]}
          </button>
        ))}
      </div>
    </>
  );
  return (
    <Card title="Throughput" tools={tools}>
      <div class="chart" ref={frame}>
        {answer && width > 0 && <Plot data={answer} width={width} />}
      </div>
    </Card>
  );
}

/** A round distance between the lines of the scale, in the unit that they are shown in. */
function stepFor(mostBytes: number): number {
  const unit = KIB ** Math.floor(Math.log(mostBytes / LINES) / Math.log(KIB));
  return (
    unit *
    ([1, 2, 2.5, 5, 10, 15, 20, 25, 40, 50, 100, 150, 200, 256, 512].find((step) => step * unit * LINES >= mostBytes) ??
      KIB)
  );
}

function Plot({
  data: { fromMs, toMs, points, limits, timeZone },
  width,
}: {
  data: ThroughputJson;
  width: number;
}): VNode {
  const step = stepFor(1.05 * Math.max(LINES, ...[...points, ...limits].map((each) => each.bytesPerSecond || MIB / 2)));
  const x = (atMs: number): number => LEFT + ((atMs - fromMs) / (toMs - fromMs)) * (width - LEFT - RIGHT);
  const y = (rate: number): number => HEIGHT - BOTTOM - (rate / (step * LINES)) * (HEIGHT - TOP - BOTTOM);
  const minutes = (toMs - fromMs) / 60_000;
  const tickMs =
    60_000 * TICK_MINUTES[minutes > 60 ? 'day' : minutes > 10 ? 'hour' : 'minutes'] * (width < 600 ? 2 : 1);
  const firstMs = minutes > 60 ? fromMs : Math.ceil(fromMs / tickMs) * tickMs;
  const ticks = Array.from({ length: Math.floor((toMs - firstMs) / tickMs) + 1 }, (_, at) => firstMs + at * tickMs);
  const line = points.map(({ atMs, bytesPerSecond }) => `${x(atMs)},${y(bytesPerSecond)}`).join(' ');
  const [first, last] = [points[0], points.at(-1)];
  return (
    <svg width={width} height={HEIGHT} role="img" aria-label="Bytes a second over time">
      {Array.from({ length: LINES + 1 }, (_, at) => (
        <g class="grid">
          <line x1={LEFT} x2={x(toMs)} y1={y(at * step)} y2={y(at * step)} />
          <text x={LEFT - 10} y={y(at * step) + 4} text-anchor="end">
            {formatRate(at * step).replace('.0', '')}
          </text>
        </g>
      ))}
      {ticks.map((atMs) => (
        <text x={x(atMs)} y={HEIGHT - 6} text-anchor="middle">
          {new Date(atMs).toLocaleTimeString('en-GB', { timeZone, timeStyle: 'short' })}
        </text>
      ))}
      {limits.map(({ job, bytesPerSecond: rate, ...stretch }) => {
        const [left, right] = [x(stretch.fromMs), x(stretch.toMs)];
        const label = `${job === null ? '' : `${job}: `}${rate === 0 ? 'held' : formatRate(rate)}`;
        return (
          <g class={job === null ? 'limit' : 'limit job'}>
            <title>{label}</title>
            {job === null && <rect x={left} width={right - left} y={TOP} height={y(rate) - TOP} />}
            <line x1={left} x2={right} y1={y(rate)} y2={y(rate)} />
            {right - left > 7 * label.length && (
              <text x={left + 6} y={y(rate) - 5}>
                {label}
              </text>
            )}
          </g>
        );
      })}
      {first && last && (
        <g class="rate">
          <polygon points={`${x(first.atMs)},${y(0)} ${line} ${x(last.atMs)},${y(0)}`} />
          <polyline points={line} />
          <circle cx={x(last.atMs)} cy={y(last.bytesPerSecond)} r={3} />
        </g>
      )}
    </svg>
  );
}
