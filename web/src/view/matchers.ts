export interface Matcher {
  name: string;
  operator: "=" | "!=" | "=~" | "!~";
  value: string;
}

const QUOTED = String.raw`"(?:[^"\\]|\\.)*"`;
const MATCHER = new RegExp(String.raw`\s*(${QUOTED}|[\w.]+)\s*(=~|!~|!=|=)\s*(${QUOTED})\s*(?:,|$)`, "gy");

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

/** Reads a matcher as people type it, with or without quotes: `host=web-1`. */
export function parseTyped(text: string): Matcher | undefined {
  const [, name, operator, value] = /^\s*([^=!]+?)\s*(=~|!~|!=|=)\s*(.*)$/s.exec(text) ?? [];
  if (name === undefined || value === undefined) return undefined;
  return parseMatchers(text)?.[0] ?? { name, operator: operator as Matcher["operator"], value };
}

/** Narrows a selector to one value of a label, in place of any value that it asked for before. */
export function withLabel(selector: string, name: string, value: string): string {
  return writeMatchers([...matchersBesides(selector, name), { name, operator: "=", value }]);
}

export function withoutLabel(selector: string, name: string): string {
  return writeMatchers(matchersBesides(selector, name));
}

export function versionSelector(version: string): string {
  return withLabel("", "version", version);
}

function matchersBesides(selector: string, name: string): Matcher[] {
  return (parseMatchers(selector) ?? []).filter((matcher) => matcher.name !== name);
}

function unquote(text: string): string {
  return text.startsWith('"') ? (JSON.parse(text) as string) : text;
}
