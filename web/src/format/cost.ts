import type { Brief, Estimate } from "../api/types";
import { formatBareWeight, formatChange, formatCores, formatNumber, signed } from "./quantity";

/** A cost in an answer's `cost_unit`: "cores", "seconds", "bytes/s", "cycles/s" and so on. */
export function formatCost(cost: number, unit: string): string {
  if (unit === "cores") return formatCores(cost);
  const [what = "", per] = unit.split(/(?=\/s$)/);
  const measure = { type: what, aggregation: "sum" } as const;
  if (what === "bytes") return formatBareWeight(cost, { ...measure, unit: "bytes" }) + (per ?? "");
  if (what === "seconds") return formatBareWeight(cost * 1e9, { ...measure, unit: "nanoseconds" }) + (per ?? "");
  return `${Math.abs(cost) < 1000 ? formatNumber(cost) : formatBareWeight(cost, { ...measure, unit: "count" })} ${unit}`;
}

export function formatCostChange(change: number, unit: string): string {
  return signed(change, formatCost(Math.abs(change), unit));
}

/** The API gives percents, where 25 is "+25%". */
export function formatPercent(percent: number): string {
  return formatChange(percent / 100);
}

export function formatInterval({ low, high }: Estimate, format: (bound: number) => string): string {
  if (low == null) return high == null ? "no interval" : `up to ${format(high)}`;
  if (high == null) return `${format(low)} or more`;
  // A unit that both ends share is said once.
  const unit = / .*$/.exec(format(high))?.[0] ?? "";
  return `${format(low).endsWith(unit) ? format(low).replace(unit, "") : format(low)} to ${format(high)}`;
}

/** The size of a change, where the verdict is that there was one. */
export function verdictFigure({
  verdict,
  blamed_percent,
}: Pick<Brief, "verdict" | "blamed_percent">): string | undefined {
  return verdict === "regressed" || verdict === "improved" ? formatPercent(blamed_percent) : undefined;
}
