import { useSyncExternalStore } from "react";

import { changed } from "./changes";
import { readView, type View, writeView } from "./view";

const listeners = new Set<() => void>();
let known: { query: string; view: View } | undefined;

export function useView(): View {
  return useSyncExternalStore(subscribeToView, currentView);
}

/** Changes part of the view. With `replace`, Back skips the change, as it should each letter typed. */
export function navigate(changes: Partial<View>, { replace = false } = {}): void {
  const href = hrefOf(changed(currentView(), changes));
  if (href === hrefOf(currentView())) return;
  history[replace ? "replaceState" : "pushState"](null, "", href);
  for (const listener of listeners) listener();
}

export function hrefOf(view: View): string {
  const query = writeView(view).toString();
  return query === "" ? "./" : `?${query}`;
}

export function currentView(): View {
  if (known?.query !== location.search) {
    known = { query: location.search, view: readView(new URLSearchParams(location.search)) };
  }
  return known.view;
}

export function subscribeToView(listener: () => void): () => void {
  listeners.add(listener);
  addEventListener("popstate", listener);
  return () => {
    listeners.delete(listener);
    removeEventListener("popstate", listener);
  };
}
