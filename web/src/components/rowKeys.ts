import type { KeyboardEvent } from "react";

const STEPS: Partial<Record<string, number>> = { ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity };

/** For a long table with a link in each row: Tab stops once, and arrow keys move between the rows. */
export function moveBetweenRows(event: KeyboardEvent<HTMLElement>): void {
  const step = STEPS[event.key];
  if (step === undefined) return;
  const links = [...event.currentTarget.querySelectorAll("a")];
  const index = links.findIndex((link) => link === event.target) + step;
  links[Math.max(0, Math.min(links.length - 1, index))]?.focus();
  event.preventDefault();
}
