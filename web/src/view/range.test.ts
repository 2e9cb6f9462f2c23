import { expect, test } from "vitest";

import { describeRange, fittedRange, spanOf, widened } from "./range";

const NOW = 1_000_000;

test.each([
  ["young data fills the range", NOW - 30, NOW - 5, { from: "999970", to: "now" }],
  ["a running service shows its last hour", 0, NOW - 5, { from: "now-1h", to: "now" }],
  ["a stopped service shows its own last hour", 0, 990_000, { from: "986400", to: "990000" }],
  ["an old profile is shown with its whole bucket", 500_000, 500_010, { from: "496800", to: "500010" }],
])("%s", (_, first_seen, last_seen, range) => {
  expect(fittedRange([{ first_seen, last_seen }], NOW)).toEqual(range);
});

test("each form of time is read", () => {
  expect(spanOf({ from: "now-2h", to: "now" }, NOW)).toEqual({ from: NOW - 7200, to: NOW });
  expect(spanOf({ from: "1970-01-01T00:01:00Z", to: "90" }, NOW)).toEqual({ from: 60, to: 90 });
});

test.each(["yesterday", "now-1y", "99999999999999999"])("%s is shown as written", (from) => {
  expect(describeRange({ from, to: "now" }, NOW)).toBe(`${from} – now`);
});

test("widening doubles a range, and stops at the present", () => {
  expect(widened({ from: 100, to: 200 }, NOW)).toEqual({ from: "50", to: "250" });
  expect(widened({ from: NOW - 100, to: NOW }, NOW)).toEqual({ from: "999800", to: "now" });
});
