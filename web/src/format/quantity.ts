import type { Unit } from "../api/types";

/** What a weight measures. */
export interface Measure {
  type: string;
  unit: Unit;
  aggregation: "sum" | "mean";
}

type Scale = readonly (readonly [size: number, suffix: string])[];

const TIME: Scale = [
  [1, " ns"],
  [1e3, " µs"],
  [1e6, " ms"],
  [1e9, " s"],
  [60e9, " min"],
  [3600e9, " h"],
  [86400e9, " d"],
];
const BYTES: Scale = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"].map((suffix, power) => [
  1024 ** power,
  ` ${suffix}`,
]);
const COUNTS: Scale = ["", " k", " M", " G", " T", " P", " E"].map((suffix, power) => [1000 ** power, suffix]);

const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** A weight in its unit: "1.24 s", "3.1 MiB", "4.2 G cycles". */
export function formatWeight(weight: number, measure: Measure): string {
  const isNamed = measure.unit === "nanoseconds" || measure.unit === "bytes";
  return isNamed ? formatBareWeight(weight, measure) : `${formatBareWeight(weight, measure)} ${measure.type}`;
}

/** Leaves out what is counted, for a column or an axis whose heading says it. */
export function formatBareWeight(weight: number, { unit }: Measure): string {
  switch (unit) {
    case "nanoseconds":
      return scaled(weight, TIME);
    case "bytes":
      return scaled(weight, BYTES);
    case "count":
      return scaled(weight, COUNTS);
    case "millionths":
      return scaled(weight / 1e6, COUNTS);
  }
}

export function isCpuTime(measure: Measure): boolean {
  return measure.type === "cpu" && measure.unit === "nanoseconds";
}

export function formatCores(cores: number): string {
  // Beyond a thousandth of a core, one digit says enough.
  const number = formatNumber(Number(Math.abs(cores) < 0.001 ? cores.toPrecision(1) : cores.toFixed(3)));
  return `${number} ${number === "1" ? "core" : "cores"}`;
}

export function formatNumber(value: number): string {
  return (Math.abs(value) >= 1000 ? WHOLE : THREE_DIGITS).format(value).replace("-", "−");
}

/** "1 host", "1,200 hosts". */
export function formatCount(count: number, noun: string): string {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

export function formatShare(part: number, whole: number): string {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent === 0) return "0%";
  if (percent < 0.01) return "<0.01%";
  return `${percent.toFixed(percent === 100 ? 0 : percent < 1 ? 2 : 1)}%`;
}

/** A relative change, where 0.25 is "+25%". */
export function formatChange(change: number): string {
  const percent = Math.abs(change) * 100;
  const digits = percent < 9.95 ? percent.toFixed(1) : WHOLE.format(percent);
  return digits === "0.0" ? "0%" : signed(change, `${digits}%`);
}

export function signed(value: number, size: string): string {
  return value === 0 ? size : `${value < 0 ? "−" : "+"}${size}`;
}

/**
 * The 95% margin of a weight that rests on `samples`, as a fraction of it. Counts of samples are close to Poisson; this
 * is the wider side of their score interval, which stays honest for a handful.
 */
export function marginOfError(samples: number): number {
  const z = 1.96;
  return (z * Math.sqrt(samples + (z * z) / 4) + (z * z) / 2) / samples;
}

function scaled(value: number, scale: Scale): string {
  if (value === 0) return "0";
  // What would round up to a whole unit is shown in that unit.
  const [size, suffix] = scale.findLast(([size]) => Math.abs(value) >= size * 0.9995) ?? scale[0] ?? [1, ""];
  return formatNumber(value / size) + suffix;
}
