export interface Matcher {
  name: string;
  operator: "=" | "!=" | "=~" | "!~";
  value: string;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const MATCHER = new RegExp(String.raw`\s*(${QUOTED}|[\w.]+)\s*(=~|!~|!=|=)\s*(${QUOTED})\s*(?:,|$)`, "gy");
/** A value without quotes runs to the comma before the next matcher. */
const TYPED = new RegExp(
  String.raw`\s*(${QUOTED}|[^=!]+?)\s*(=~|!~|!=|=)\s*(${QUOTED}|.*?)\s*(?:,(?=\s*(?:${QUOTED}|[\w.]+)\s*(?:!~|!=|=))|,?\s*$)`,
  "gys",
);
const SPECIAL = /[\\.+*?()|[\]{}^$]/g;

/** Reads `{version="1.4",host=~"web-.*"}`. Undefined for what only the server can read or refuse. */
export function parseMatchers(selector: string): Matcher[] | undefined {
  const body = selector
    .trim()
    .replace(/^\{(.*)\}$/s, "$1")
    .trim();
  const found = [...body.matchAll(MATCHER)];
  if (found.reduce((length, [text]) => length + text.length, 0) < body.length) return undefined;
  try {
    return found.map(([, name = "", operator, value = ""]) => ({
      name: unquote(name),
      operator: operator as Matcher["operator"],
      value: unquote(value),
    }));
  } catch {
    return undefined;
  }
}

export function writeMatchers(matchers: readonly Matcher[]): string {
  const write = ({ name, operator, value }: Matcher) =>
    (/^[A-Za-z_]\w*$/.test(name) ? name : JSON.stringify(name)) + operator + JSON.stringify(value);
  return matchers.length === 0 ? "" : `{${matchers.map(write).join(",")}}`;
}

/** Reads matchers as people type or paste them, with or without quotes and braces: `host=web-1, zone="eu"`. */
export function parseTyped(text: string): Matcher[] | undefined {
  const body = text.trim().replace(/^\{(.*)\}$/s, "$1");
  const found = [...body.matchAll(TYPED)];
  if (found.length === 0) return undefined;
  return found.map(([, name = "", operator, value = ""]) => ({
    name: unquoteTyped(name),
    operator: operator as Matcher["operator"],
    value: unquoteTyped(value),
  }));
}

/** No profile has two values of one label, so asking for a second means either. */
export function withMatchers(matchers: readonly Matcher[], added: readonly Matcher[]): Matcher[] {
  const patternOf = ({ operator, value }: Matcher) => (operator === "=" ? value.replace(SPECIAL, "\\$&") : value);
  const all = [...matchers];
  for (const matcher of added) {
    const { name, operator } = matcher;
    const index = all.findIndex((other) => other.name === name && other.operator.startsWith("="));
    const earlier = all[index];
    if (earlier && operator === "=") {
      if (`|${patternOf(earlier)}|`.includes(`|${patternOf(matcher)}|`)) continue;
      all[index] = { name, operator: "=~", value: `${patternOf(earlier)}|${patternOf(matcher)}` };
    } else all.push(matcher);
  }
  return all;
}

/** Narrows a selector to one value of a label, in place of any value that it asked for before. */
export function withLabel(selector: string, name: string, value: string): string {
  return writeMatchers([...matchersBesides(selector, name), { name, operator: "=", value }]);
}

/** What only the server can read stays as it is. */
export function withoutLabel(selector: string, name: string): string {
  return parseMatchers(selector) ? writeMatchers(matchersBesides(selector, name)) : selector;
}

function matchersBesides(selector: string, name: string): Matcher[] {
  return (parseMatchers(selector) ?? []).filter((matcher) => matcher.name !== name);
}

/** People write `"web-\d"` for a regular expression, which is no string of JSON. */
function unquoteTyped(text: string): string {
  try {
    return unquote(text);
  } catch {
    return text.replace(/^"|"$/g, "");
  }
}

function unquote(text: string): string {
  return text.startsWith('"') ? (JSON.parse(text) as string) : text;
}
