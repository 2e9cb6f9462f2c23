import { expect, test } from "vitest";

import type { Answer } from "../api/types";
import { inLanes, snapToSteps, stackedColumns, stepsOf } from "./steps";

const STEPS = stepsOf({
  aggregation: "sum",
  range: { from: 30, to: 130 },
  step_seconds: 60,
  quality: { profiles: 3, duration_ms: 30_000 },
  times: [0, 60, 120],
  series: [
    { weights: [60, 0, 20], samples: [6, 0, 2] },
    { weights: [30, 0, 0], samples: [3, 0, 0] },
  ],
} as Answer<"timeline">);

test("a step that the range cuts has the rate of its own length", () => {
  expect(STEPS).toEqual([
    { from: 30, to: 60, rates: [2, 1], hasData: true },
    { from: 60, to: 120, rates: [0, 0], hasData: false },
    { from: 120, to: 130, rates: [2, 0], hasData: true },
  ]);
});

test.each([
  ["15 s", 15_000, [15, 15, 0, 15, 15, 0], [1, 1]],
  ["a minute", 60_000, [0, 0, 0, 60, 0, 0], [1]],
  ["2 s", 2000, [10, 10, 10, 10, 10, 10], [1, 1, 1, 1, 1, 1]],
  ["no stated length", 0, [10, 0, 0, 0, 0, 0], [1, 0, 0, 0, 0, 0]],
])("a steady load in profiles of %s has no false spikes", (_, duration_ms, weights, rates) => {
  const timeline = {
    ...{ aggregation: "sum", range: { from: 0, to: 60 }, step_seconds: 10, times: [0, 10, 20, 30, 40, 50] },
    ...{ quality: { profiles: 1, duration_ms }, series: [{ weights, samples: weights }] },
  };
  expect(stepsOf(timeline as Answer<"timeline">).flatMap((step) => step.rates)).toEqual(rates);
});

test("a level of 0 is data, and counts in a mean", () => {
  const timeline = {
    ...{ aggregation: "mean", range: { from: 0, to: 60 }, step_seconds: 10, times: [0, 10, 20, 30, 40, 50] },
    quality: { profiles: 1, duration_ms: 20_000 },
    series: [{ weights: [4, 0, 0, 0, 0, 0], samples: [1, 1, 1, 0, 0, 0] }],
  };
  expect(stackedColumns(stepsOf(timeline as Answer<"timeline">), 1)[1]).toEqual([2, 2, 0, 0, null, null]);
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

test("markers that are close do not cover each other", () => {
  const markers = [-5, 10, 10, 11, 60, 100].map((time) => ({ time }));
  expect(inLanes(markers, { from: 0, to: 100 }).map(({ lane }) => lane)).toEqual([0, 1, 2, 0]);
});
