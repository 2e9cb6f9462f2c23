import type { Frame } from "../api/types";
import type { Theme } from "../view/theme";
import { hash } from "./hash";

/** The fills that do not depend on a frame. */
export const FILLS: Record<Theme, Record<"faded" | "rest" | "match", string>> = {
  light: { faded: oklch(0.955, 0.003, 265), rest: oklch(0.92, 0.005, 265), match: oklch(0.52, 0.21, 325) },
  dark: { faded: oklch(0.27, 0.01, 265), rest: oklch(0.31, 0.01, 265), match: oklch(0.55, 0.24, 325) },
};

export const FADED_INKS: Record<Theme, string> = { light: "#5d616b", dark: "#a3a7b2" };

/** The text that reads best on any fill of this module. */
export function inkOn(fill: string): string {
  return parseFloat(fill.slice("oklch(".length)) > 0.6 ? "#17181c" : "#ffffff";
}

// Hues are OKLCH, whose equal lightness keeps one text colour readable on all. Green and violet mark kinds of code.
const MODULE_HUES = [62, 40, 88, 250, 20, 75, 225, 30, 52, 245];
const KERNEL_HUE = 300;
const JIT_HUE = 150;
const MORE_HUE = 50;
const LESS_HUE = 250;

/** A runtime's own work is darker than any code, so that it shows at a glance. */
const RUNTIME_WORK = new Map([
  ["[gc]", { title: "Garbage collection", colour: oklch(0.5, 0.16, 28) }],
  ["[compile]", { title: "Compilation", colour: oklch(0.48, 0.08, 200) }],
]);

export function runtimeWorkOf({ kind, name }: Frame) {
  return kind === "marker" ? RUNTIME_WORK.get(name) : undefined;
}

/** The same for a frame in every view, and one hue for a whole module or package. */
export function frameColour(frame: Frame, theme: Theme): string {
  const shade = ((hash(frame.name) % 5) - 2) * 0.014;
  // Cool hues look the stronger at one chroma.
  const tint = (hue: number, chroma = hue < 120 ? 0.1 : 0.065) =>
    theme === "light" ? oklch(0.86 + shade, chroma, hue) : oklch(0.785 + shade, chroma, hue);
  switch (frame.kind) {
    case "kernel":
      return tint(KERNEL_HUE);
    case "jit":
      return tint(JIT_HUE, 0.075);
    case "function":
      return tint(MODULE_HUES[hash(frame.package ?? frame.module) % MODULE_HUES.length] ?? 0);
    case "unnamed":
      return oklch(theme === "light" ? 0.84 : 0.7, 0, 0);
    case "thread":
    case "marker":
      return runtimeWorkOf(frame)?.colour ?? oklch(theme === "light" ? 0.91 : 0.35, 0.015, 265);
  }
}

/**
 * From blue (-1, cheaper) through grey to orange (1, costlier): the pair that stays apart under all three kinds of
 * colour blindness.
 */
export function changeColour(strength: number, theme: Theme): string {
  const size = Math.round(Math.min(1, Math.abs(strength)) * 16) / 16;
  const lightness = theme === "light" ? 0.925 - 0.21 * size ** 1.5 : 0.33 + 0.38 * size ** 1.5;
  return oklch(lightness, size ** 0.8 * (strength > 0 ? 0.17 : 0.13), strength > 0 ? MORE_HUE : LESS_HUE);
}

function oklch(lightness: number, chroma: number, hue: number): string {
  return `oklch(${lightness.toFixed(3)} ${chroma.toFixed(3)} ${hue})`;
}
