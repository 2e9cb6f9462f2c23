import { expect, test } from "vitest";

import { findMatches, leadsToMatch, searchPattern } from "./search";
import { nodeAt, treeOf } from "./testing";

const NAMES = ["[unknown]", "operator()", "Vec<T>::push", "read", "pread64", "a(b"];

test.each([
  ["[unknown]", ["[unknown]"]],
  ["operator()", ["operator()"]],
  ["READ", ["read", "pread64"]],
  ["^read|push$", ["Vec<T>::push", "read"]],
  ["a(", ["a(b"]],
  ["zz(", []],
])("searching for %s", (text, expected) => {
  const pattern = searchPattern(
    text,
    NAMES.map((name) => ({ name })),
  );
  expect(NAMES.filter((name) => pattern?.test(name))).toEqual(expected);
});

test("a stack with several matches counts once, and the root never matches", () => {
  const tree = treeOf({ "main;alloc;grow;alloc": 5, "main;io;alloc": 7, "main;other": 100 });
  const matches = findMatches(tree, /all/);
  expect(matches.weight).toBe(12);
  expect(matches.outermost).toEqual([nodeAt(tree, "main;io;alloc"), nodeAt(tree, "main;alloc")]);
  const leads = ["main", "main;io", "main;io;alloc", "main;other"].map((stack) =>
    leadsToMatch(tree, matches, nodeAt(tree, stack)),
  );
  expect(leads).toEqual([true, true, true, false]);
});
