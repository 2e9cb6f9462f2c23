import { focusParams, type FramePath, readPath } from "../flame/path";
import { withoutLabel } from "./matchers";

/** The values of each parameter that has a fixed set. The first is its default. */
const CHOICES = {
  view: ["fleet", "explore", "code", "counters", "compare", "deployments", "captures", "symbols"],
  group: ["function", "module", "package", "process"],
  inlined: ["show", "fold"],
  sort: ["self", "total", "name"],
  table: ["functions", "labels", "spans"],
  panes: ["both", "graph", "table"],
  graph: ["diff", "sides"],
  scale: ["adjusted", "share", "absolute"],
  color: ["significant", "all"],
  state: ["open", "resolved", "dismissed"],
  load: ["estimate", "equal", "runs"],
} as const;

// prettier-ignore
const TEXTS = [
  "service", "type", "match", "from", "to", "by", "search", "function", "module",
  "process", "in_module", "build_id", "at", "capture", "span", "trace",
  "base", "base_version", "base_from", "base_to", "base_requests",
  "target", "target_version", "target_from", "target_to", "target_requests",
] as const;
const FLAGS = ["live", "invert", "collapse_recursion", "idle"] as const;
const PATHS = ["focus", "callers_focus"] as const;

/** All that the page shows, as its URL holds it. Names are the API's, and empty text leaves the choice to the page. */
export type View = { [Name in keyof typeof CHOICES]: (typeof CHOICES)[Name][number] } & Record<
  (typeof TEXTS)[number],
  string
> &
  Record<(typeof FLAGS)[number], boolean> &
  Record<(typeof PATHS)[number], FramePath>;

export const DEFAULT_VIEW = readView(new URLSearchParams());

export function readView(params: URLSearchParams): View {
  const text = (name: string) => params.get(name) ?? "";
  return Object.fromEntries<unknown>([
    ...Object.entries(CHOICES).map(
      ([name, values]) => [name, values.find((value) => value === text(name)) ?? values[0]] as const,
    ),
    ...TEXTS.map((name) => [name, text(name)] as const),
    ...FLAGS.map((name) => [name, ["1", "true"].includes(text(name))] as const),
    ...PATHS.map((name) => [name, readPath(params.get(name), text(`${name}_modules`))] as const),
  ]) as View;
}

export function writeView(view: View): URLSearchParams {
  const params = new URLSearchParams();
  const [page, ...choices] = Object.keys(CHOICES) as (keyof typeof CHOICES)[];
  for (const name of [page ?? "view", ...TEXTS, ...choices]) {
    if (view[name] !== DEFAULT_VIEW[name]) params.set(name, view[name]);
  }
  for (const name of FLAGS) if (view[name]) params.set(name, "1");
  for (const name of PATHS) {
    const { focus, focus_modules } = focusParams(view[name]);
    if (view[name].length > 0) params.set(name, focus);
    if (focus_modules !== "") params.set(`${name}_modules`, focus_modules);
  }
  return params;
}

/** Another page about the same selection. A page that has no use for a part of it still passes that on. */
export function pageOf(view: View, page: View["view"], changes: Partial<View> = {}): View {
  const { service, type, match, idle, from, to, span, trace, live } = view;
  // Fleet shows no type or filter, so its links have none.
  const isFresh = view.view === "fleet" && changes.service !== undefined;
  const isOfVersions = page === "compare" || page === "deployments";
  return {
    ...{ ...DEFAULT_VIEW, view: page, live, service },
    ...(!isFresh && { type, idle, match: isOfVersions ? withoutLabel(match, "version") : match }),
    // A deployment has a time of its own.
    ...(!changes.target_version && { from, to }),
    ...((page === "explore" || page === "code") && !changes.service && { span, trace }),
    ...changes,
  };
}

/** A path means nothing in a tree of another shape. */
export const UNFOCUSED = { focus: [], callers_focus: [] } satisfies Partial<View>;
