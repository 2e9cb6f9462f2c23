import { expect, test } from "vitest";

import { nodeAt, treeOf } from "./testing";
import { follow, frameOf, lacksDetail, pathOfNames, pathTo } from "./tree";

test("a path finds every node again, also among namesakes of other modules", () => {
  const tree = treeOf({ "main;libc!read;x": 1, "main;app!read;x": 5, "main;read": 2, "main;write": 1 });
  for (const node of tree.parent.keys()) expect(follow(tree, pathTo(tree, node))).toBe(node);
});

test("a path names modules only where it must", () => {
  const tree = treeOf({ "app!main;libc!read": 1, "app!main;app!read": 5 });
  expect(pathTo(tree, nodeAt(tree, "main;read"))).toEqual([{ name: "main" }, { name: "read", module: "app" }]);
});

test("a path spells names as folded text does", () => {
  expect(pathOfNames(["Ljava/Foo;.run", "a\nb"])).toEqual([{ name: "Ljava/Foo:.run" }, { name: "a b" }]);
});

test("a path that leaves the tree ends at its last known frame", () => {
  const tree = treeOf({ "a;b": 1 });
  expect(frameOf(tree, nodeAt(tree, "a;gone;b")).name).toBe("a");
});

test.each([
  ["a", true],
  ["a;b", true],
  ["a;b;hidden", true],
  ["a;c", false],
  ["a;c;absent", false],
])("the server has more below %s: %s", (stack, expected) => {
  expect(lacksDetail(treeOf({ "a;b;…": 1, "a;c;d": 1 }), pathOfNames(stack.split(";")))).toBe(expected);
});
