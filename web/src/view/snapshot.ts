import { useSyncExternalStore } from "react";

import { DATA_KEYS } from "./changes";
import { currentView, subscribeToView } from "./navigation";
import { instantOf } from "./range";
import type { Catalog } from "./selection";

/** A service that was seen this shortly ago has its next profile on the way. */
const IN_FLIGHT_SECONDS = 20;

const listeners = new Set<() => void>();
let latest: Catalog | undefined;
let held: { key: string; catalog: Catalog | undefined } | undefined;

/** With Live off, the catalog and its `now` stand still until other data is chosen, or `renewSnapshot` is called. */
export function useSnapshot(): Catalog | undefined {
  return useSyncExternalStore(subscribe, currentSnapshot);
}

export function receiveCatalog(catalog: Catalog): void {
  latest = catalog;
  for (const listener of listeners) listener();
}

export function renewSnapshot(): void {
  held = undefined;
  for (const listener of listeners) listener();
}

/** Puts the snapshot's times in place of `now` and `now-1h`, so that requests made at different times agree. */
export function atSnapshot<Params extends object>(params: Params): Params {
  const catalog = currentSnapshot();
  if (!catalog || currentView().live) return params;
  const { service, from } = params as { service?: string; from?: string };
  // A profile counts where it starts, so one that is on its way would still enter a range that ends now.
  const lastSeen = catalog.services.find(({ name }) => name === service)?.last_seen ?? 0;
  const isInFlight = catalog.now - lastSeen <= IN_FLIGHT_SECONDS && !(instantOf(from ?? "", catalog.now) >= lastSeen);
  const end = isInFlight ? Math.min(catalog.now, lastSeen) : catalog.now;
  const entries = Object.entries(params).map(([name, value]: [string, unknown]) => {
    const isRelative = /(^|_)(from|to)$/.test(name) && typeof value === "string" && value.startsWith("now");
    const time = isRelative ? Math.min(end, instantOf(value, catalog.now)) : NaN;
    return [name, time >= 0 ? String(time) : value];
  });
  return Object.fromEntries(entries) as Params;
}

function currentSnapshot(): Catalog | undefined {
  const view = currentView();
  const key = JSON.stringify([view.view, view.live, ...DATA_KEYS.map((name) => view[name])]);
  // An empty server's page waits for the first data.
  if (view.live || held?.key !== key || !held.catalog?.services.length) held = { key, catalog: latest };
  return held.catalog;
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  const unsubscribe = subscribeToView(listener);
  return () => {
    listeners.delete(listener);
    unsubscribe();
  };
}
