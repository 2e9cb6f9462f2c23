import type { Answer } from "../api/types";
import { rateOf } from "../format/quantity";
import type { Span } from "../format/time";

export interface Step extends Span {
  /** For each series. */
  rates: number[];
  /** Without it, a rate of 0 means that nothing was reported. */
  hasData: boolean;
}

/** With this many profiles of a series in a step, one more or less hardly shows. */
const ENOUGH_WINDOWS = 10;

/**
 * A profile counts at its start, so steps of 10 s would show profiles of 15 s as spikes and gaps. Steps are joined
 * until each holds a whole number of windows. The range may cut the first and the last, which then rest on less time.
 */
export function stepsOf(timeline: Answer<"timeline">): Step[] {
  const { times, series, range, step_seconds, quality } = timeline;
  // To the nearest 5 s, since a first or last window is shorter than the others.
  const windowSeconds = 5 * Math.round(quality.duration_ms / Math.max(1, quality.profiles) / 5000);
  let seconds = step_seconds;
  while (seconds % windowSeconds !== 0 && seconds < ENOUGH_WINDOWS * windowSeconds) seconds += step_seconds;

  const indicesByStart = new Map<number, number[]>();
  for (const [index, time] of times.entries()) {
    const start = time - (time % seconds);
    indicesByStart.set(start, [...(indicesByStart.get(start) ?? []), index]);
  }
  return [...indicesByStart].map(([start, indices]) => {
    const [from, to] = [Math.max(start, range.from), Math.min(start + seconds, range.to)];
    const reported = series.map(({ weights, samples }) =>
      indices.filter((index) => weights[index] || samples[index]).map((index) => weights[index] ?? 0),
    );
    const rates = reported.map((parts) => {
      const weight = timeline.aggregation === "mean" ? sum(parts) / (parts.length || 1) : sum(parts);
      return rateOf(weight, Math.max(to - from, windowSeconds), timeline);
    });
    return { from, to, rates, hasData: reported.some((parts) => parts.length > 0) };
  });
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

/** Grows a dragged span to whole steps, so that it holds all that it touched. */
export function snapToSteps(steps: readonly Step[], dragged: Span): Span {
  const touched = steps.filter(({ from, to }) => to > dragged.from && from < dragged.to);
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
