import { useSyncExternalStore } from "react";

export type Theme = "light" | "dark";

const STORAGE_KEY = "flamekeep.theme";
const listeners = new Set<() => void>();
let systemQuery: MediaQueryList | undefined;
const systemIsDark = () => (systemQuery ??= matchMedia("(prefers-color-scheme: dark)"));

/** The theme is the reader's own, so it is the one setting that a link does not carry. */
export function useTheme(): Theme {
  return useSyncExternalStore(subscribe, currentTheme);
}

export function chooseTheme(theme: Theme): void {
  document.documentElement.dataset.theme = theme;
  try {
    localStorage.setItem(STORAGE_KEY, theme);
  } catch {
    // Where storage is blocked, the choice lasts until the page closes.
  }
  for (const listener of listeners) listener();
}

export function restoreTheme(): void {
  try {
    const stored = localStorage.getItem(STORAGE_KEY);
    if (stored === "light" || stored === "dark") chooseTheme(stored);
  } catch {
    // Where storage is blocked, the system's theme stands.
  }
}

function currentTheme(): Theme {
  const chosen = document.documentElement.dataset.theme;
  if (chosen === "light" || chosen === "dark") return chosen;
  return systemIsDark().matches ? "dark" : "light";
}

function subscribe(listener: () => void): () => void {
  const system = systemIsDark();
  system.addEventListener("change", listener);
  listeners.add(listener);
  return () => {
    system.removeEventListener("change", listener);
    listeners.delete(listener);
  };
}
