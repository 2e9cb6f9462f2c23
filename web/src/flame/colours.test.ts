import { expect, test } from "vitest";

import type { Frame } from "../api/types";
import { frameColour } from "./colours";

function hueOf(frame: Partial<Frame>): string | undefined {
  return frameColour({ name: "f", module: "", kind: "function", ...frame }, "light").split(" ")[2];
}

test("a module has one hue, and so has a package where there are no modules", () => {
  expect(hueOf({ name: "read", module: "libc.so.6" })).toBe(hueOf({ name: "memcpy", module: "libc.so.6" }));
  expect(hueOf({ name: "serde::de::visit" })).toBe(hueOf({ name: "<serde::Error>::new" }));
});

test("no module looks like kernel, JIT or unnamed code", () => {
  const kinds = (["kernel", "jit", "unnamed"] as const).map((kind) => hueOf({ kind }));
  const modules = new Set(Array.from({ length: 200 }, (_, index) => hueOf({ module: `lib${index}.so` })));
  expect(modules.size).toBeGreaterThan(8);
  expect(new Set([...kinds, ...modules]).size).toBe(modules.size + 3);
});
