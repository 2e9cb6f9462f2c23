import { describe, expect, test } from "vitest";

import { barAt, barOf, type Direction, layOut, neighbour, ROW_CSS_PX, type Rows } from "./layout";
import { nodeAt, seededRandom, treeOf } from "./testing";
import { buildTree, type FlameTree, frameOf, ROOT } from "./tree";

const SHOP = treeOf({ "main;parse": 20, "main;price;round": 10, "main;price;tax": 40, main: 10, gc: 20 });

function sketch(tree: FlameTree, rows: Rows): string[] {
  const marks = { frame: "", ancestor: "^", rest: "…" };
  return rows.map((bars) =>
    bars
      .map((bar) => `${marks[bar.role]}${frameOf(tree, bar.node).name} ${bar.leftCssPx}+${bar.widthCssPx}`)
      .join(", "),
  );
}

describe("layOut", () => {
  test("makes widths follow weight and leaves self weight open", () => {
    expect(sketch(SHOP, layOut(SHOP, ROOT, 100))).toEqual([
      "all 0+100",
      "gc 0+20, main 20+80",
      "parse 20+20, price 40+50",
      "round 40+10, tax 50+40",
    ]);
  });

  test("spreads the focus over the width, below its callers", () => {
    expect(sketch(SHOP, layOut(SHOP, nodeAt(SHOP, "main;price"), 100))).toEqual([
      "^all 0+100",
      "^main 0+100",
      "price 0+100",
      "round 0+20, tax 20+80",
    ]);
  });

  test("joins narrow and trimmed frames, and keeps the others in place", () => {
    const tree = treeOf({ a: 1, "b;deep": 1, c: 190, d: 1, "…": 7 });
    expect(sketch(tree, layOut(tree, ROOT, 100))).toEqual(["all 0+100", "…all 0+1, c 1+95, …all 96+4"]);
  });

  test("shows nothing below a focus with no weight, as on the side of a diff that lacks it", () => {
    const tree = treeOf({ "new;leaf": 0, old: 5 });
    expect(sketch(tree, layOut(tree, nodeAt(tree, "new"), 100))).toEqual(["^all 0+100", "new 0+100"]);
  });

  test("takes a stack deeper than the call stack of the engine", () => {
    const column = (valueOf: (node: number) => number) => Array.from({ length: 50_000 }, (_, node) => valueOf(node));
    const [zeros, parent] = [column(() => 0), column((node) => Math.max(0, node - 1))];
    const tree = buildTree({ frames: SHOP.frames, parent, frame: zeros, total: column(() => 1), trimmed: zeros });
    expect(layOut(tree, ROOT, 100)).toHaveLength(50_000);
  });

  test.each([1, 2, 3, 4, 5])("random tree %i: bars lie within their callers, apart, and can be hit", (seed) => {
    const random = seededRandom(seed);
    const stack = () => Array.from({ length: 1 + Math.floor(random() * 7) }, () => "abcd"[Math.floor(random() * 4)]);
    const tree = treeOf(
      Object.fromEntries(Array.from({ length: 400 }, () => [stack().join(";"), 1 + 2 ** (60 * random() ** 0.1)])),
    );
    const rows = layOut(tree, ROOT, 1200);
    expect(rows.flat().length).toBeGreaterThan(100);
    for (const bars of rows.slice(1)) {
      let end = 0;
      for (const bar of bars) {
        const caller = barOf(rows, tree, bar.role === "rest" ? bar.node : (tree.parent[bar.node] ?? NaN));
        expect(bar.leftCssPx + 1e-6).toBeGreaterThan(Math.max(end, caller?.leftCssPx ?? NaN));
        end = bar.leftCssPx + bar.widthCssPx;
        expect(end - 1e-6).toBeLessThan((caller?.leftCssPx ?? NaN) + (caller?.widthCssPx ?? NaN));
        expect(barAt(rows, { x: end - bar.widthCssPx / 2, y: (bar.row + 0.5) * ROW_CSS_PX })).toBe(bar);
      }
    }
  });
});

test.each([
  [0, 0, "all"],
  [19.9, 1, "gc"],
  [20, 1, "main"],
  [10, 2, undefined],
  [95, 2, undefined],
  [100, 0, undefined],
  [-1, 0, undefined],
  [50, -1, undefined],
  [50, 4, undefined],
])("barAt x=%d in row %d is %s", (x, row, name) => {
  const bar = barAt(layOut(SHOP, ROOT, 100), { x, y: row * ROW_CSS_PX });
  expect(bar && frameOf(SHOP, bar.node).name).toBe(name);
});

test.each<[string, Direction, string | undefined]>([
  ["main", "down", "price"],
  ["main", "left", "gc"],
  ["main", "right", undefined],
  ["main;parse", "right", "price"],
  ["main;parse", "down", undefined],
  ["main;price;tax", "up", "price"],
])("from %s, %s leads to %s", (stack, direction, name) => {
  const rows = layOut(SHOP, ROOT, 100);
  const from = barOf(rows, SHOP, nodeAt(SHOP, stack)) ?? expect.fail("the frame has no bar");
  const to = neighbour(rows, SHOP, from, direction);
  expect(to && frameOf(SHOP, to.node).name).toBe(name);
});
