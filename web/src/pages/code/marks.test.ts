import { expect, test } from "vitest";

import { type Instruction, type Line, marksOf } from "./marks";

const line = (line: number, weight: number) => ({ file: "a.c", line, weight }) as Line;
const instruction = (address: string, weight: number, ...lines: number[]) =>
  ({ address, weight, places: lines.map((line) => ({ function: "f", file: "a.c", line })) }) as Instruction;
const annotation = {
  lines: [line(2, 7), line(10, 1), line(11, 9)],
  instructions: [instruction("0x10", 1, 10), instruction("0x14", 7, 10, 2), instruction("0x18", 9, 11)],
};

test("a line marks its own instructions and those inlined at it, and leads to the hottest", () => {
  const marked = new Set(["a.c:10", "0x10", "0x14"]);
  expect(marksOf(annotation, "a.c:10")).toEqual({ marked, line: "a.c:10", address: "0x14" });
});

test("an inlined instruction marks its line and the call, and leads to its line", () => {
  const marked = new Set(["0x14", "a.c:10", "a.c:2"]);
  expect(marksOf(annotation, "0x14")).toEqual({ marked, line: "a.c:2", address: "0x14" });
});

test("a place from another build marks nothing, and the hottest comes into view", () => {
  expect(marksOf(annotation, "0x99")).toEqual({ marked: new Set(), line: "a.c:11", address: "0x18" });
});
