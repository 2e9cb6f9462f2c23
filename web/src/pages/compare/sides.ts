import type { Comparison } from "../../api/types";
import { isLatest, SIDE_KEYS } from "../../view/changes";
import { parseMatchers, withLabel, withoutLabel, writeMatchers } from "../../view/matchers";
import { lifeOf, rangeOf, type TimeRange } from "../../view/range";
import { type Catalog, type Selection, UPLOADS_SERVICE } from "../../view/selection";
import type { View } from "../../view/view";

export const SIDES = ["base", "target"] as const;
export type SideName = (typeof SIDES)[number];
export const SIDE_TITLES = { base: "Baseline", target: "Target" };

/** One side as its controls show it. An empty `version` is any. */
export interface Side extends TimeRange {
  version: string;
  match: string;
  /** Whether the range is the server's choice for this deployment. */
  followsVersion: boolean;
}

export type Sides = Record<SideName, Side>;

/** What compares the newest deployment with the one before it. */
export const LATEST = Object.fromEntries(SIDE_KEYS.map((key) => [key, ""])) as Pick<View, (typeof SIDE_KEYS)[number]>;

/** The parameters of `compare` and `diff`. */
export function comparisonParams(view: View, { service, type, match, from, to }: Selection) {
  const countOf = (text: string) => (text === "" ? undefined : Number(text));
  const ownRange = isLatest(view) ? { to: "now" } : { from: view.from, to: view.to || "now" };
  return {
    ...{ service, type, match, load: view.load },
    ...(Object.fromEntries(SIDE_KEYS.map((key) => [key, view[key]])) as typeof LATEST),
    // The server picks the time for deployments, but not for matchers.
    ...(isByVersion(view) ? ownRange : { from, to }),
    ...{ base_requests: countOf(view.base_requests), target_requests: countOf(view.target_requests) },
  };
}

/** The view comes first, since `comparison` may be the answer to an earlier one, or missing. It fills the gaps. */
export function sidesOf(view: View, selection: Selection, catalog: Catalog, comparison?: Comparison): Sides {
  const service = catalog.services.find(({ name }) => name === selection.service);
  // Files are told apart by their labels, and may be of any time.
  const fallback = service?.name === UPLOADS_SERVICE ? lifeOf(service, catalog.now) : selection;
  const sideOf = (name: SideName): Side => {
    const answer = isByVersion(view) && comparison?.service === selection.service ? comparison[name] : undefined;
    const open = answer && answer.range.from < answer.range.to ? rangeOf(answer.range) : fallback;
    const [from, to] = [view[`${name}_from`], view[`${name}_to`]];
    return versionApart({
      version: view[`${name}_version`] || (answer?.version ?? ""),
      match: view[name],
      from: from || open.from,
      to: to || open.to,
      followsVersion: isByVersion(view) && from === "" && to === "",
    });
  };
  return { base: sideOf("base"), target: sideOf("target") };
}

/** Spells out both sides, so that a change to one leaves the other where it is. */
export function writeSides(view: View, sides: Sides): Partial<View> {
  const areDeployments = SIDES.every((name) => sides[name].version !== "");
  const entries = SIDES.flatMap((name): [string, string][] => {
    const { version, match, from, to, followsVersion } = sides[name];
    const isOpen = areDeployments && followsVersion;
    return [
      [name, areDeployments || version === "" ? match : withLabel(match, "version", version)],
      [`${name}_version`, areDeployments ? version : ""],
      [`${name}_from`, isOpen ? "" : from],
      [`${name}_to`, isOpen ? "" : to],
    ];
  });
  // A range that came along from another page would cut the deployments short.
  return { ...Object.fromEntries(entries), ...(areDeployments && !namesVersion(view) && { from: "", to: "" }) };
}

export function withRange(view: View, sides: Sides, name: SideName, range: TimeRange): Partial<View> {
  return writeSides(view, { ...sides, [name]: { ...sides[name], ...range, followsVersion: false } });
}

/** `life` is when the version ran, if that is known. */
export function withVersion(view: View, sides: Sides, name: SideName, version: string, life?: TimeRange) {
  const chosen = { ...sides, [name]: { ...sides[name], ...life, version } };
  if (SIDES.some((name) => chosen[name].version === "")) return writeSides(view, chosen);
  const following = mapSides((name) => ({ ...chosen[name], followsVersion: true }));
  return { ...writeSides(view, following), from: "", to: "" };
}

/** Where the filter of both sides has a label that this one names, it would leave nothing, so it moves to the other. */
export function withFilter(view: View, sides: Sides, name: SideName, match: string): Partial<View> {
  const named = new Set(parseMatchers(match)?.map(({ name }) => name));
  // Together these two name a dropped file.
  if (named.has("file")) named.add("uploaded");
  const shared = parseMatchers(view.match) ?? [];
  const moves = shared.some(({ name }) => named.has(name));
  const filtered = mapSides((side) => {
    const own = side === name ? match : sides[side].match;
    const matchers = parseMatchers(own);
    const added = shared.filter((matcher) => side !== name || !named.has(matcher.name));
    return versionApart({ ...sides[side], match: moves && matchers ? writeMatchers([...added, ...matchers]) : own });
  });
  return { ...writeSides(view, filtered), ...(moves && { match: "" }) };
}

/** Fixes both ranges, as counts of requests need. */
export function withFixedRanges(view: View, sides: Sides, comparison: Comparison): Partial<View> {
  const fixed = mapSides((name) => {
    const { range } = comparison[name];
    return { ...sides[name], ...(range.from < range.to && rangeOf(range)), followsVersion: false };
  });
  return writeSides(view, fixed);
}

export function swapped(view: View, { base, target }: Sides): Partial<View> {
  const requests = { base_requests: view.target_requests, target_requests: view.base_requests };
  return { ...writeSides(view, { base: target, target: base }), ...requests };
}

/** Exactly what the server compared on one side. */
export function sideSelection(comparison: Comparison, name: SideName): Selection {
  const { match, range } = comparison[name];
  return { service: comparison.service, type: comparison.type, match, ...rangeOf(range) };
}

export function mapSides(sideOf: (name: SideName) => Side): Sides {
  return { base: sideOf("base"), target: sideOf("target") };
}

/** The version has a control of its own. */
function versionApart(side: Side): Side {
  const [first, ...others] = parseMatchers(side.match)?.filter(({ name }) => name === "version") ?? [];
  if (first?.operator !== "=" || first.value === "" || others.length > 0) return side;
  return { ...side, version: first.value, match: withoutLabel(side.match, "version") };
}

function isByVersion(view: View): boolean {
  return isLatest(view) || namesVersion(view);
}

function namesVersion(view: View): boolean {
  return view.base_version !== "" || view.target_version !== "";
}
