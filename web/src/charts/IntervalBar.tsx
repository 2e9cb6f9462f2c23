import type { Estimate } from "../api/types";

export interface Extent {
  min: number;
  max: number;
}

/** One axis for a column of intervals. It always holds zero. */
export function extentOf(estimates: readonly Estimate[]): Extent {
  const bounds = estimates.flatMap(({ value, low, high }) => [value, low ?? value, high ?? value]);
  const [min, max] = [Math.min(0, ...bounds), Math.max(0, ...bounds)];
  const margin = (max - min || 1) * 0.06;
  return { min: min - margin, max: max + margin };
}

/** An estimate and its interval against a line at zero. The figures stand beside it, so it is only a picture. */
export function IntervalBar({ estimate, extent, tone }: { estimate: Estimate; extent: Extent; tone: string }) {
  const x = (value: number) => `${(100 * (value - extent.min)) / (extent.max - extent.min)}%`;
  return (
    <svg className={`interval ${tone}`} aria-hidden="true">
      <line className="zero" x1={x(0)} x2={x(0)} y1="0" y2="100%" />
      <line x1={x(estimate.low ?? extent.min)} x2={x(estimate.high ?? extent.max)} y1="50%" y2="50%" />
      <circle cx={x(estimate.value)} cy="50%" r="3.5" />
    </svg>
  );
}
