import type { Answer } from "../api/types";
import type { Span } from "../format/time";

/** What a chart over time draws. The server has worked out each rate. */
export interface Rates extends Pick<Answer<"timeline">, "range" | "rate" | "rate_unit" | "step_seconds" | "times"> {
  quality: Pick<Answer<"timeline">["quality"], "duration_ms" | "profiles">;
  series: readonly Pick<Answer<"timeline">["series"][number], "value" | "other" | "rates">[];
}

export interface Step extends Span {
  /** For each series. */
  rates: number[];
  /** Without it, a rate of 0 means that nothing was reported. */
  hasData: boolean;
}

/** The range may cut the first and the last. */
export function stepsOf({ times, series, range, step_seconds }: Rates): Step[] {
  return times.map((time, index) => ({
    from: Math.max(time, range.from),
    to: Math.min(time + step_seconds, range.to),
    rates: series.map(({ rates }) => rates[index] ?? 0),
    hasData: series.some(({ rates }) => rates[index] != null),
  }));
}

/** From when on profiles may still be on their way. */
export function arrivingFrom({ rate }: Rates): number {
  return rate && !rate.while_running ? rate.range.to : Infinity;
}

/**
 * Columns for a plot of flat steps: the times, then the stacked top of each series. Each step has a point at either
 * end. A step with no data is a gap, since "nothing reported" is not "idle".
 */
export function stackedColumns(steps: readonly Step[], seriesCount: number): [number[], ...(number | null)[][]] {
  const tops = Array.from({ length: seriesCount }, (_, series) =>
    steps.flatMap(({ rates, hasData }) => {
      const top = hasData ? sum(rates.slice(0, series + 1)) : null;
      return [top, top];
    }),
  );
  return [steps.flatMap(({ from, to }) => [from, to]), ...tops];
}

/**
 * Grows a dragged span to whole steps, so that it holds all that it touched. A flame graph has the profiles that start in
 * its range, so the span also grows back until it is as long as their windows.
 */
export function snapToSteps(steps: readonly Step[], dragged: Span, windowSeconds = 0): Span {
  const start = Math.min(dragged.from, dragged.to - windowSeconds);
  const touched = steps.filter(({ from, to }) => to > start && from < dragged.to);
  return { from: touched[0]?.from ?? dragged.from, to: touched.at(-1)?.to ?? dragged.to };
}

export function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function peakOf(steps: readonly Step[]): number {
  return Math.max(0, ...steps.map(({ rates }) => sum(rates)));
}

/** The markers within `range`, which must come oldest first. One that would cover the last goes a lane lower. */
export function inLanes<Marker extends { time: number }>(markers: readonly Marker[], range: Span) {
  const [lanes, flagWidth] = [3, (range.to - range.from) / 16];
  let last = { time: -Infinity, lane: 0 };
  return markers
    .filter(({ time }) => time >= range.from && time < range.to)
    .map((marker) => {
      last = { time: marker.time, lane: marker.time - last.time < flagWidth ? (last.lane + 1) % lanes : 0 };
      return { ...marker, lane: last.lane };
    });
}
