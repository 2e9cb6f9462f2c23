import { expect, test } from "vitest";

import { collectorCommand } from "./command";
import { formatCost, formatCostChange, formatInstanceCost, formatInterval, formatPercent } from "./cost";
import { formatChange, formatShare, formatWeight, marginOfError, type Measure } from "./quantity";
import { formatDuration } from "./time";

const CPU: Measure = { type: "cpu", unit: "nanoseconds", aggregation: "sum" };
const ALLOCATED: Measure = { type: "alloc_space", unit: "bytes", aggregation: "sum" };
const CYCLES: Measure = { type: "cycles", unit: "count", aggregation: "sum" };

test.each([
  [1_240_000_000, CPU, "1.24 s"],
  [999_900_000, CPU, "1 s"],
  [90e9, CPU, "1.5 min"],
  [2 ** 70, CPU, "13,664,255 d"],
  [3.1 * 2 ** 20, ALLOCATED, "3.1 MiB"],
  [1010, ALLOCATED, "1,010 B"],
  [4.2e9, CYCLES, "4.2 G cycles"],
  [2_500_000, { type: "fractions", unit: "millionths", aggregation: "sum" } as const, "2.5 fractions"],
])("a weight of %d is shown in its unit", (weight, measure, text) => {
  expect(formatWeight(weight, measure)).toBe(text);
});

test.each([
  [3, 3, "1 core for each of 3 instances"],
  [6, 2.98, "1 core for each of 6 instances, 3 at a time"],
])("%d instances, %d of them at once", (instances, instances_at_once, text) => {
  expect(formatInstanceCost({ instance_cost: 1, instances, instances_at_once }, "cores")).toBe(text);
});

test.each([
  [0.125, "cores", "0.125 cores"],
  [2048, "bytes/s", "2 KiB/s"],
  [2048, "bytes", "2 KiB"],
  [0.25, "seconds", "250 ms"],
  [1.5, "seconds/s", "1.5 s/s"],
  [2.5, "% of branches", "2.5% of branches"],
  [3e9, "cycles/s", "3 G cycles/s"],
])("a cost of %d %s", (cost, unit, text) => {
  expect(formatCost(cost, unit)).toBe(text);
});

test("a tiny share is not zero, and a change has its sign", () => {
  expect([formatShare(1, 1e6), formatShare(0, 0), formatShare(1, 3), formatShare(3, 3)]).toEqual([
    "<0.01%",
    "0%",
    "33.3%",
    "100%",
  ]);
  expect([0.25, -0.031, -0.0001].map(formatChange)).toEqual(["+25%", "−3.1%", "0%"]);
});

test("an interval may be open at either end", () => {
  const bounds = [
    [-2, 12],
    [5, null],
    [null, 5],
    [null, null],
  ] as const;
  expect(bounds.map(([low, high]) => formatInterval({ value: 5, low, high }, formatPercent))).toEqual([
    "−2.0% to +12%",
    "+5.0% or more",
    "up to +5.0%",
    "no interval",
  ]);
});

test("an interval names a unit once, unless its ends differ in it", () => {
  const between = (low: number, high: number, unit: string) =>
    formatInterval({ value: low, low, high }, (cost) => formatCostChange(cost, unit));
  expect(between(-0.00878, 1.5, "cores")).toBe("−0.009 to +1.5 cores");
  expect(between(512, 2048, "bytes/s")).toBe("+512 B/s to +2 KiB/s");
});

test("three samples are far from certain, and many approach 1.96 standard errors", () => {
  expect(marginOfError(3)).toBeCloseTo(1.94, 2);
  expect(marginOfError(1e6)).toBeCloseTo(0.00196, 5);
});

test("durations keep a smaller unit until the larger one is telling", () => {
  expect([10, 60, 90, 300, 3600, 5400, 259_200].map(formatDuration)).toEqual([
    "10 s",
    "1 min",
    "90 s",
    "5 min",
    "1 h",
    "90 min",
    "3 d",
  ]);
});

test("a command keeps the path prefix, and a service's name stays one word of it", () => {
  expect(collectorCommand("https://ops.example/flames/?view=explore", "it's $(here)")).toContain(
    String.raw`--server https://ops.example/flames --service 'it'\''s $(here)' `,
  );
});
