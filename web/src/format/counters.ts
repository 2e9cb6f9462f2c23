import type { CounterReading } from "../api/types";
import { formatCost } from "./cost";
import { formatBareWeight, formatShare } from "./quantity";

const RATE_WORDS: Record<CounterReading["rate_unit"], string> = {
  cpus_utilized: "CPUs utilized",
  per_cpu_second: "per CPU second",
  ghz: "GHz",
  per_cycle: "per cycle",
  percent_of_branches: "% of branches",
  percent_of_cache_references: "% of cache references",
  percent_of_cycles: "% of cycles",
};

export function counterRateUnit({ rate_unit }: CounterReading): string {
  return RATE_WORDS[rate_unit];
}

export function formatCounterRate(reading: CounterReading): string {
  return reading.rate === null ? "" : formatCost(reading.rate, counterRateUnit(reading));
}

export function formatCounterValue({ name, value }: CounterReading): string {
  if (value === null) return "not supported";
  return formatBareWeight(value, {
    type: name,
    unit: name === "task-clock" ? "nanoseconds" : "count",
    aggregation: "sum",
  });
}

/** What limits a count. */
export function counterCaveats({ value, share, estimated }: CounterReading): string[] {
  const isPartial = value !== null && share < 1;
  return [
    ...(estimated ? ["estimated"] : []),
    ...(isPartial ? [`covers ${formatShare(share, 1)} of the CPU time`] : []),
  ];
}
