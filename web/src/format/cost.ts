import type { VerdictSummary, Comparison, Estimate, Summary } from "../api/types";
import { formatBareWeight, formatChange, formatCores, formatCount, formatNumber, signed } from "./quantity";
import { formatDuration } from "./time";

/** A cost or rate in the unit that an answer gives: "cores", "seconds", "bytes/s", "cycles/s" and so on. */
export function formatCost(cost: number, unit: string): string {
  if (unit === "cores") return formatCores(cost);
  const [what = "", per = ""] = unit.split(/(?=\/s$)/);
  const bare = formatBareCost(cost, unit);
  return what === "bytes" || what === "seconds" ? bare + per : `${bare} ${unit}`.replace(" %", "%");
}

/** Leaves out what is counted, for an axis whose heading says it. */
export function formatBareCost(cost: number, unit: string): string {
  const measure = { type: unit, aggregation: "sum" } as const;
  if (isOfBytes(unit)) return formatBareWeight(cost, { ...measure, unit: "bytes" });
  if (/^seconds(\/s)?$/.test(unit)) return formatBareWeight(cost * 1e9, { ...measure, unit: "nanoseconds" });
  return Math.abs(cost) < 1000 ? formatNumber(cost) : formatBareWeight(cost, { ...measure, unit: "count" });
}

export function isOfBytes(unit: string): boolean {
  return unit === "bytes" || unit === "bytes/s";
}

/** The time that a rate is a mean over, in words that follow it. */
export function rateBasis({ while_running, range }: NonNullable<Summary["rate"]>): string {
  return while_running ? "while it ran" : `on average over ${formatDuration(range.to - range.from)}`;
}

type RunningCost = Pick<Comparison["base"], "instance_cost" | "instances" | "instances_at_once">;

/** "1 core for each of 6 instances, 3 at a time". */
export function formatInstanceCost({ instance_cost, instances, instances_at_once }: RunningCost, unit: string): string {
  const atOnce = formatNumber(Math.round(instances_at_once * 10) / 10);
  const inTurns = atOnce === formatNumber(instances) ? "" : `, ${atOnce} at a time`;
  return `${formatCost(instance_cost, unit)} for each of ${formatCount(instances, "instance")}${inTurns}`;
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
}: Pick<VerdictSummary, "verdict" | "blamed_percent">): string | undefined {
  return verdict === "regressed" || verdict === "improved" ? formatPercent(blamed_percent) : undefined;
}
