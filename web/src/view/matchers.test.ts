import { expect, test } from "vitest";

import { suggest } from "./completion";
import { type Matcher, parseMatchers, parseTyped, withLabel, withMatchers, writeMatchers } from "./matchers";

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
  ['region="eu",host="web-2"', '{region="eu",host="web-2"}'],
  ["{ region = eu , host!=web-2 , }", '{region="eu",host!="web-2"}'],
  ["host=web-1 ", '{host="web-1"}'],
  ['host="web-1 "', '{host="web-1 "}'],
  ['file="a,b=c"', '{file="a,b=c"}'],
  ["file=a, b.txt", '{file="a, b.txt"}'],
  [String.raw`host=~"web-\d{1,2}"`, String.raw`{host=~"web-\\d{1,2}"}`],
  ["version=1.0,version=1.1,version=1.0", String.raw`{version=~"1\\.0|1\\.1"}`],
  ["host=a,host=a", '{host="a"}'],
  ["host!=a,host!=b", '{host!="a",host!="b"}'],
])("typing %j filters by %s", (text, selector) => {
  expect(writeMatchers(withMatchers([], parseTyped(text) ?? []))).toBe(selector);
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
  ["zone=eu, host=web-1", ["zone=eu, host=web-1", "zone=eu, host=web-10"]],
  ['host="web"', ["host=web", "host=web-10", "host=web-1"]],
])("typing %j suggests %j", (text, expected) => {
  const labels = [
    { name: "host", values: ["web-10", "web-1"], instance: true, truncated: false },
    { name: "zone", values: ["eu", "us"], instance: false, truncated: false },
  ];
  expect(suggest(text, labels).map((suggestion) => suggestion.text)).toEqual(expected);
});
