import { expect, test } from "vitest";

import { focusParams, readPath, startsWith } from "./path";
import { nodeAt, treeOf } from "./testing";
import { follow, pathTo, spelled } from "./tree";

test("a long path is written short, and its tree gives the names back", () => {
  const callers = Array.from({ length: 300 }, (_, depth) => `shop::Pricing<🛒>::step_${depth}`).join(";");
  const tree = treeOf({ [`${callers};libc!read`]: 1, [`${callers};app!read`]: 5, [`${callers};write`]: 1 });
  const node = nodeAt(tree, `${callers};read`) + 1;
  const path = pathTo(tree, node);
  const { focus, focus_modules } = focusParams(path);
  expect([focus.length, focus_modules]).toEqual(["digests:".length + 6 * 301, "300@libc"]);

  const read = readPath(focus, focus_modules);
  expect(follow(tree, read)).toBe(node);
  expect(spelled(tree, read)).toEqual(path);
  expect(focusParams(read)).toEqual({ focus, focus_modules });
  expect([startsWith(read, path.slice(0, 2)), startsWith(read, path.slice(1, 3))]).toEqual([true, false]);
});

test("modules may be listed by their places", () => {
  expect(readPath("main;read", ";@libc")).toEqual([{ name: "main" }, { name: "read", module: "libc" }]);
});
