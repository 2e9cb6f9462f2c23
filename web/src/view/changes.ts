import { instantOf } from "./range";
import type { View } from "./view";

// prettier-ignore
export const SIDE_KEYS = [
  "base", "base_version", "base_from", "base_to",
  "target", "target_version", "target_from", "target_to",
] as const;

/** What decides which profiles a page is about. */
export const DATA_KEYS = ["service", "type", "match", "from", "to", ...SIDE_KEYS] as const;

/** Profiles of a range that has just ended may still arrive. */
const LATE_SECONDS = 60;

/** Counts of requests belong to the sides for which they were given. */
export function changed(view: View, changes: Partial<View>): View {
  const keepsSides = DATA_KEYS.every((key) => key === "type" || (changes[key] ?? view[key]) === view[key]);
  return { ...view, ...(!keepsSides && { base_requests: "", target_requests: "" }), ...changes };
}

/** Whether Compare is of the newest deployment, which has a time of its own whatever the view's range. */
export function isLatest(view: View): boolean {
  return SIDE_KEYS.every((key) => view[key] === "");
}

/** Whether the page shows only time that is over, so that Live has nothing to follow. */
export function isPast(view: View, now: number): boolean {
  if (["deployments", "captures"].includes(view.view) || (view.view === "compare" && isLatest(view))) return false;
  const ends = view.view === "compare" ? [view.base_to, view.target_to] : [""];
  return ends.every((end) => instantOf(end || view.to, now) < now - LATE_SECONDS);
}
