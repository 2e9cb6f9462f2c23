import { expect, test } from "vitest";

import { inLanes, snapToSteps, stackedColumns, stepsOf } from "./steps";

const RATES = {
  range: { from: 30, to: 130, resolution_seconds: 10 },
  rate: null,
  quality: { profiles: 3, duration_ms: 30_000 },
  rate_unit: "cores",
  step_seconds: 60,
  times: [0, 60, 120],
};
const STEPS = stepsOf({
  ...RATES,
  series: [
    { value: "a", other: false, rates: [2, null, 2] },
    { value: "b", other: false, rates: [1, null, null] },
  ],
});

test("the range cuts the first and the last step", () => {
  expect(STEPS).toEqual([
    { from: 30, to: 60, rates: [2, 1], hasData: true },
    { from: 60, to: 120, rates: [0, 0], hasData: false },
    { from: 120, to: 130, rates: [2, 0], hasData: true },
  ]);
});

test("a rate of 0 is data", () => {
  const steps = stepsOf({ ...RATES, series: [{ value: null, other: false, rates: [2, 0, null] }] });
  expect(stackedColumns(steps, 1)[1]).toEqual([2, 2, 0, 0, null, null]);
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
  expect(snapToSteps(STEPS, { from: 122, to: 125 }, 60)).toEqual({ from: 60, to: 130 });
});

test("markers that are close do not cover each other", () => {
  const markers = [-5, 10, 10, 11, 60, 100].map((time) => ({ time }));
  expect(inLanes(markers, { from: 0, to: 100 }).map(({ lane }) => lane)).toEqual([0, 1, 2, 0]);
});
