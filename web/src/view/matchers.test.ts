import { expect, test } from "vitest";

import { suggest } from "./completion";
import { type Matcher, parseMatchers, withLabel, writeMatchers } from "./matchers";

test("any name and value survive a selector", () => {
  const matchers: Matcher[] = [
    { name: "host", operator: "=~", value: String.raw`web-\d+` },
    { name: "k8s.pod.name", operator: "!=", value: 'a "b",c}\n' },
    { name: "région", operator: "=", value: "" },
  ];
  expect(parseMatchers(writeMatchers(matchers))).toEqual(matchers);
});

test.each(["", "{}", " { } "])("%j has no matchers", (selector) => {
  expect(parseMatchers(selector)).toEqual([]);
});

test.each(["{a=b}", '{a="b" c="d"}', '{a="b', String.raw`{a="\q"}`])("%s is left to the server", (selector) => {
  expect(parseMatchers(selector)).toBeUndefined();
});

test("narrowing replaces what a label asked for before", () => {
  expect(withLabel('{ zone!="a", host="x" }', "zone", "b")).toBe('{host="x",zone="b"}');
});

test.each([
  ["", ["host=", "zone="]],
  ["zo", ["zone="]],
  ["EU", ["zone=eu"]],
  ["host=", ["host=web-10", "host=web-1"]],
  ["host != web-1", ["host!=web-1", "host!=web-10"]],
  ['host="web-10"', ["host=web-10"]],
  ["host=~web.*", ["host=~web.*"]],
  ["rack=7", ["rack=7"]],
])("typing %j suggests %j", (text, expected) => {
  const labels = [
    { name: "host", values: ["web-10", "web-1"], instance: true, truncated: false },
    { name: "zone", values: ["eu", "us"], instance: false, truncated: false },
  ];
  expect(suggest(text, labels).map((suggestion) => suggestion.text)).toEqual(expected);
});
