import { expect, test } from "vitest";

import type { Answer } from "../../api/types";
import { diffTree, strengthAt } from "./diffTree";

// Traffic doubled. Below the root: a function that only kept pace, one that is gone, one that grew, and noise.
const DIFF = {
  frames: [],
  scales: { adjusted: 2, share: 2.2, absolute: 1 },
  nodes: {
    parent: [0, 0, 0, 0, 0],
    base: [40, 10, 10, 10, 10],
    target: [88, 20, 0, 45, 23],
    base_trimmed: [0, 0, 0, 0, 0],
    target_trimmed: [0, 0, 0, 0, 0],
    significant: [false, false, true, true, false],
    blamed: [false, false, true, true, false],
  },
} as unknown as Answer<"diff">;

test("code that is gone keeps a width", () => {
  expect(diffTree(DIFF, "adjusted").total).toEqual([168, 40, 20, 65, 43]);
});

test.each([
  ["adjusted", "significant", [0, -1, 1, 0]],
  ["adjusted", "all", [0, -1, 1, 1]],
  ["absolute", "all", [1, -1, 1, 1]],
] as const)("directions of colour when %s and %s", (scale, color, signs) => {
  expect([1, 2, 3, 4].map((node) => Math.sign(strengthAt(DIFF, node, { scale, color })))).toEqual(signs);
});
