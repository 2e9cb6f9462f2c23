/**
 * A profile that arrives late changes even a range that has ended. Answers say how many profiles they read, so one
 * that read more than its neighbours on the page shows that they are out of date.
 */
import type { QueryClient } from "@tanstack/react-query";

import { DATA_KEYS } from "../view/changes";
import type { Route, Summary } from "./types";

const ROUTES: readonly Route[] = ["flamegraph", "top", "top/labels", "timeline", "diff"];

export function refetchOlderAnswers(client: QueryClient, route: Route, params: object, answer: unknown): void {
  if (!ROUTES.includes(route)) return;
  const [selection, profiles] = [selectionKey(route, params), profilesIn(answer)];
  void client.invalidateQueries({
    predicate({ queryKey, state: { data, fetchStatus } }) {
      const [otherRoute, , otherParams] = queryKey as [Route, object, object];
      if (!ROUTES.includes(otherRoute) || data === undefined || fetchStatus !== "idle") return false;
      return selectionKey(otherRoute, otherParams) === selection && profilesIn(data) < profiles;
    },
  });
}

function selectionKey(route: Route, params: object): string {
  const values = [...DATA_KEYS, "span", "trace"].map((key) => (params as Record<string, unknown>)[key] ?? "");
  return JSON.stringify([route === "diff", ...values]);
}

function profilesIn(answer: unknown): number {
  const parts = answer as Summary | Record<"base" | "target", Summary>;
  return "base" in parts ? parts.base.quality.profiles + parts.target.quality.profiles : parts.quality.profiles;
}
