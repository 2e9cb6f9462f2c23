import type { Answer } from "../api/types";
import { rateOf } from "../format/quantity";
import type { Span } from "../format/time";

export interface Step extends Span {
  /** For each series. */
  rates: number[];
}

/** The range may cut the first and the last step, whose rates then rest on less time. */
export function stepsOf(timeline: Answer<"timeline">): Step[] {
  const { times, series, range, step_seconds } = timeline;
  return times.map((time, index) => {
    const [from, to] = [Math.max(time, range.from), Math.min(time + step_seconds, range.to)];
    return { from, to, rates: series.map(({ weights }) => rateOf(weights[index] ?? 0, to - from, timeline)) };
  });
}

/**
 * Columns for a plot of flat steps: the times, then the stacked top of each series. Each step has a point at either
 * end. A step with no data is a gap, since "nothing reported" is not "idle".
 */
export function stackedColumns(steps: readonly Step[], seriesCount: number): [number[], ...(number | null)[][]] {
  const tops = Array.from({ length: seriesCount }, (_, series) =>
    steps.flatMap(({ rates }) => {
      const top = rates.some((rate) => rate > 0) ? sum(rates.slice(0, series + 1)) : null;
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
