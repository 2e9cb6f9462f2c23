import { expect, test } from "vitest";

import type { Answer } from "../api/types";
import { snapToSteps, stackedColumns, stepsOf } from "./steps";

const STEPS = stepsOf({
  aggregation: "sum",
  range: { from: 30, to: 130 },
  step_seconds: 60,
  times: [0, 60, 120],
  series: [{ weights: [60, 0, 20] }, { weights: [30, 0, 0] }],
} as Answer<"timeline">);

test("a step that the range cuts has the rate of its own length", () => {
  expect(STEPS).toEqual([
    { from: 30, to: 60, rates: [2, 1] },
    { from: 60, to: 120, rates: [0, 0] },
    { from: 120, to: 130, rates: [2, 0] },
  ]);
});

test("series stack, and a step with no data is a gap", () => {
  expect(stackedColumns(STEPS, 2)).toEqual([
    [30, 60, 60, 120, 120, 130],
    [2, 2, null, null, 2, 2],
    [3, 3, null, null, 2, 2],
  ]);
});

test("a drag takes the whole of each step that it touches", () => {
  expect(snapToSteps(STEPS, { from: 55, to: 70 })).toEqual({ from: 30, to: 120 });
});
