// The chart of the rate of all jobs together, with the bandwidth limits of the same period.

import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { formatRate, KIB, MIB } from '../../model/units.ts';
import { SPANS, type RatePoint, type Span, type ThroughputJson, type TimeRange } from '../api-types.ts';
import { useQuery } from './client.ts';
import { Card } from './parts.tsx';

const HEIGHT = 220;
const MARGIN = { top: 14, bottom: 26, left: 96, right: 28 };
const SPAN_LABELS: Readonly<Record<Span, string>> = { minutes: '10 minutes', hour: 'Hour', day: 'Today' };
const TICK_MINUTES: Readonly<Record<Span, number>> = { minutes: 2, hour: 10, day: 180 };
const GRID_STEPS = 4;
const ROUND_STEPS = [1, 2, 2.5, 5, 10, 15, 20, 25, 40, 50, 100, 150, 200, 256, 512];

export function Chart(): VNode {
  const [span, setSpan] = useState<Span>('minutes');
  const { data } = useQuery<ThroughputJson>(`throughput?span=${span}`, { pollMs: 2000 });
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
        {data && <span class="zone">Times in {data.timeZone}</span>}
      </span>
      <div class="tabs">
        {SPANS.map((each) => (
          <button aria-pressed={each === span} onClick={() => setSpan(each)}>
            {SPAN_LABELS[each]}
          </button>
        ))}
      </div>
    </>
  );
  return (
    <Card title="Throughput" tools={tools}>
      <div class="chart" ref={frame}>
        {data && width > 0 && <Plot data={data} width={width} />}
      </div>
    </Card>
  );
}

/** Returns the distance between grid lines: a round number in the unit of their labels, such as KiB or MiB. */
function gridStepFor(maxRate: number): number {
  const unit = KIB ** Math.floor(Math.log(maxRate / GRID_STEPS) / Math.log(KIB));
  return unit * (ROUND_STEPS.find((step) => step * unit * GRID_STEPS >= maxRate) ?? KIB);
}

/** The span comes from the data, because the old data stays on screen for a moment after another tab is chosen. */
function spanOf({ fromMs, toMs }: TimeRange): Span {
  const minutes = (toMs - fromMs) / 60_000;
  if (minutes > 60) return 'day';
  return minutes > 10 ? 'hour' : 'minutes';
}

/** Returns the times that are labelled on the horizontal axis. */
function ticksOf(range: TimeRange, width: number): number[] {
  const span = spanOf(range);
  const tickMs = 60_000 * TICK_MINUTES[span] * (width < 600 ? 2 : 1);
  const firstMs = span === 'day' ? range.fromMs : Math.ceil(range.fromMs / tickMs) * tickMs;
  const length = Math.floor((range.toMs - firstMs) / tickMs) + 1;
  return Array.from({ length }, (_, index) => firstMs + index * tickMs);
}

/** Splits the points where samples are missing, as while the tracker was stopped. No line is drawn across such a gap. */
function stretchesOf(points: readonly RatePoint[], { fromMs, toMs }: TimeRange): RatePoint[][] {
  const maxGapMs = (toMs - fromMs) / 50;
  const stretches: RatePoint[][] = [];
  for (const [index, point] of points.entries()) {
    if (point.atMs - (points[index - 1]?.atMs ?? -Infinity) > maxGapMs) stretches.push([]);
    stretches.at(-1)!.push(point);
  }
  return stretches;
}

function Plot({
  data: { fromMs, toMs, points, limits, timeZone },
  width,
}: {
  data: ThroughputJson;
  width: number;
}): VNode {
  const step = gridStepFor(
    1.05 * Math.max(GRID_STEPS, ...[...points, ...limits].map((each) => each.bytesPerSecond || MIB / 2)),
  );
  const x = (atMs: number): number =>
    MARGIN.left + ((atMs - fromMs) / (toMs - fromMs)) * (width - MARGIN.left - MARGIN.right);
  const y = (rate: number): number =>
    HEIGHT - MARGIN.bottom - (rate / (step * GRID_STEPS)) * (HEIGHT - MARGIN.top - MARGIN.bottom);
  const ticks = ticksOf({ fromMs, toMs }, width);
  const last = points.at(-1);
  return (
    <svg width={width} height={HEIGHT} role="img" aria-label="Bytes a second over time">
      {Array.from({ length: GRID_STEPS + 1 }, (_, index) => (
        <g class="grid">
          <line x1={MARGIN.left} x2={x(toMs)} y1={y(index * step)} y2={y(index * step)} />
          <text x={MARGIN.left - 10} y={y(index * step) + 4} text-anchor="end">
            {formatRate(index * step).replace('.0', '')}
          </text>
        </g>
      ))}
      {ticks.map((atMs) => (
        <text x={x(atMs)} y={HEIGHT - 6} text-anchor="middle">
          {new Date(atMs).toLocaleTimeString('en-GB', { timeZone, timeStyle: 'short' })}
        </text>
      ))}
      {limits.map(({ job, bytesPerSecond: rate, ...range }) => {
        const left = x(range.fromMs);
        const right = x(range.toMs);
        const label = `${job === null ? '' : `${job}: `}${rate === 0 ? 'held' : formatRate(rate)}`;
        return (
          <g class={job === null ? 'limit' : 'limit job'}>
            <title>{label}</title>
            {job === null && <rect x={left} width={right - left} y={MARGIN.top} height={y(rate) - MARGIN.top} />}
            <line x1={left} x2={right} y1={y(rate)} y2={y(rate)} />
            {right - left > 7 * label.length && (
              <text x={left + 6} y={y(rate) - 5}>
                {label}
              </text>
            )}
          </g>
        );
      })}
      {stretchesOf(points, { fromMs, toMs }).map((stretch) => {
        const line = stretch.map(({ atMs, bytesPerSecond }) => `${x(atMs)},${y(bytesPerSecond)}`).join(' ');
        return (
          <g class="rate">
            <polygon points={`${x(stretch[0]!.atMs)},${y(0)} ${line} ${x(stretch.at(-1)!.atMs)},${y(0)}`} />
            <polyline points={line} />
          </g>
        );
      })}
      {last && (
        <g class="rate">
          <circle cx={x(last.atMs)} cy={y(last.bytesPerSecond)} r={3} />
        </g>
      )}
    </svg>
  );
}
