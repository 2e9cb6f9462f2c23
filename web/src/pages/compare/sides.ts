import type { Comparison } from "../../api/types";
import { versionSelector } from "../../view/matchers";
import { rangeOf, type TimeRange } from "../../view/range";
import type { Selection } from "../../view/selection";
import type { View } from "../../view/view";

export const SIDES = ["base", "target"] as const;
export type SideName = (typeof SIDES)[number];
export const SIDE_TITLES = { base: "Baseline", target: "Target" };

type Sides = Pick<View, `${SideName}${"" | "_version" | "_from" | "_to"}` | "from" | "to">;

/** What compares the newest deployment with the one before it. */
export const LATEST: Sides = {
  base: "",
  base_version: "",
  base_from: "",
  base_to: "",
  target: "",
  target_version: "",
  target_from: "",
  target_to: "",
  from: "",
  to: "",
};

const SIDE_KEYS = Object.keys(LATEST) as (keyof Sides)[];

export function isLatest(view: View): boolean {
  return SIDE_KEYS.every((key) => view[key] === "");
}

/** The parameters of `compare` and `diff`. */
export function comparisonParams(view: View, { service, type, match, from, to }: Selection) {
  const sides = Object.fromEntries(SIDE_KEYS.map((key) => [key, view[key]])) as Sides;
  const requests = [Number(view.base_requests), Number(view.target_requests)];
  return {
    ...{ service, type, match, load: view.load },
    ...sides,
    // The server picks the time for deployments, but not for matchers.
    ...((view.base !== "" || view.target !== "") && { from, to }),
    ...(requests.every((count) => count > 0) && { base_requests: requests[0], target_requests: requests[1] }),
  };
}

/** One side as it was asked for, with what the server chose in place of what was left open. */
export function sideOf(view: View, comparison: Comparison, name: SideName): TimeRange & { match: string } {
  const { version, range } = comparison[name];
  const covered = rangeOf(range);
  return {
    match: view[name] || (version != null && isByVersion(view) ? versionSelector(version) : ""),
    from: view[`${name}_from`] || covered.from,
    to: view[`${name}_to`] || covered.to,
  };
}

/** Spells out both sides, so that a change to one leaves the other where it is. */
export function withSide(
  view: View,
  comparison: Comparison,
  name: SideName,
  changes: Partial<ReturnType<typeof sideOf>>,
): Sides {
  const [base, target] = SIDES.map((side) => ({ ...sideOf(view, comparison, side), ...(side === name && changes) }));
  return {
    ...LATEST,
    ...(base && { base: base.match, base_from: base.from, base_to: base.to }),
    ...(target && { target: target.match, target_from: target.from, target_to: target.to }),
  };
}

export function swapped(view: View, comparison: Comparison): Partial<View> {
  const requests = { base_requests: view.target_requests, target_requests: view.base_requests };
  if (isByVersion(view)) {
    const { base, target } = comparison;
    return { base_version: target.version ?? "", target_version: base.version ?? "", ...requests };
  }
  return {
    ...{ base: view.target, base_from: view.target_from, base_to: view.target_to },
    ...{ target: view.base, target_from: view.base_from, target_to: view.base_to },
    ...requests,
  };
}

function isByVersion(view: View): boolean {
  return SIDES.every((name) => view[name] === "" && view[`${name}_from`] === "" && view[`${name}_to`] === "");
}

/** Exactly what the server compared on one side. */
export function sideSelection(comparison: Comparison, name: SideName): Selection {
  const { match, range } = comparison[name];
  return { service: comparison.service, type: comparison.type, match, ...rangeOf(range) };
}
