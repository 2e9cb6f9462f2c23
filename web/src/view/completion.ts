import type { Label } from "../api/types";
import { type Matcher, parseTyped } from "./matchers";

const MAX_SUGGESTIONS = 50;

/** Either whole matchers, or the start of one to go on typing. */
export interface Suggestion {
  text: string;
  note?: string;
  matchers?: Matcher[];
}

/** Before an operator: names, and values of any label that hold the text. After it: that label's values. */
export function suggest(text: string, labels: readonly Label[]): Suggestion[] {
  const all = parseTyped(text) ?? [];
  const typed = all.at(-1);
  const holds = (candidate: string) => candidate.toLowerCase().includes((typed?.value ?? text.trim()).toLowerCase());
  const whole = (last: Matcher) => {
    const matchers = [...all.slice(0, -1), last];
    return { text: matchers.map(({ name, operator, value }) => name + operator + value).join(", "), matchers };
  };
  const valuesOf = ({ name, values }: Label, operator: Matcher["operator"]) =>
    values.filter(holds).map((value) => whole({ name, operator, value }));

  if (typed) {
    const label = labels.find(({ name }) => name === typed.name);
    const known = label && !typed.operator.includes("~") ? valuesOf(label, typed.operator) : [];
    // What was typed in full comes first: Enter must not turn `web-1` into `web-10`.
    const others = known.filter(({ text }) => text !== whole(typed).text);
    const isExact = others.length < known.length || known.length === 0 || /["}]\s*$/.test(text);
    return [...(isExact ? [whole(typed)] : []), ...others].slice(0, MAX_SUGGESTIONS);
  }
  const names = labels
    .filter(({ name }) => holds(name))
    .map(({ name, values }) => ({
      text: `${name}=`,
      note: values.slice(0, 3).join(", ") + (values.length > 3 ? ", …" : ""),
    }));
  const values = text.trim() === "" ? [] : labels.flatMap((label) => valuesOf(label, "="));
  return [...names, ...values].slice(0, MAX_SUGGESTIONS);
}
