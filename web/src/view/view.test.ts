import { expect, test } from "vitest";

import { DEFAULT_VIEW, readView, type View, writeView } from "./view";

test("the first page has no parameters", () => {
  expect(writeView(DEFAULT_VIEW).toString()).toBe("");
});

test.each<Partial<View>>([
  { view: "explore", service: "a&b=c #ü+%", match: '{host=~"web-.*"}', from: "now-5m", live: true },
  { view: "compare", base_version: "1.0", target_version: "1.1", graph: "sides", scale: "share", color: "all" },
  { function: "operator<<", module: "libc++.so", invert: true, collapse_recursion: true, group: "module" },
  { view: "explore", inlined: "fold" },
  {
    focus: [{ name: "main" }, { name: "read", module: "" }, { name: "x", module: "@libc" }],
    callers_focus: [{ name: "" }],
  },
])("a view survives its URL: %j", (changes) => {
  const view = { ...DEFAULT_VIEW, ...changes };
  expect(readView(new URLSearchParams(writeView(view).toString()))).toEqual(view);
});

test("unknown parameters and values fall back to the defaults", () => {
  expect(readView(new URLSearchParams("view=constructor&sort=up&live=no&utm=1"))).toEqual(DEFAULT_VIEW);
});
