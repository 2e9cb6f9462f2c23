import { expect, test } from "vitest";

import type { Frame } from "../api/types";
import { frameColour, inkOn } from "./colours";

function hueOf(frame: Partial<Frame>): string | undefined {
  return frameColour({ name: "f", module: "", kind: "function", ...frame }, "light").split(" ")[2];
}

test("a module has one hue, and so has a package where there are no modules", () => {
  expect(hueOf({ name: "read", module: "libc.so.6" })).toBe(hueOf({ name: "memcpy", module: "libc.so.6" }));
  for (const name of ["serde", "java.util", "django", "encoding/json"]) {
    expect(hueOf({ package: name })).toBe(hueOf({ module: name }));
  }
});

test("garbage collection and compilation each have a dark colour of their own, in both themes", () => {
  for (const theme of ["light", "dark"] as const) {
    const fills = ["[gc]", "[compile]", "[truncated]"].map((name) =>
      frameColour({ name, module: "", kind: "marker" }, theme),
    );
    expect(new Set(fills).size).toBe(3);
    expect(fills.slice(0, 2).map(inkOn)).toEqual(["#ffffff", "#ffffff"]);
    expect(frameColour({ name: "[gc]", module: "", kind: "thread" }, theme)).toBe(fills[2]);
  }
});

test("no module looks like kernel, JIT or unnamed code", () => {
  const kinds = (["kernel", "jit", "unnamed"] as const).map((kind) => hueOf({ kind }));
  const modules = new Set(Array.from({ length: 200 }, (_, index) => hueOf({ module: `lib${index}.so` })));
  expect(modules.size).toBeGreaterThan(8);
  expect(new Set([...kinds, ...modules]).size).toBe(modules.size + 3);
});
