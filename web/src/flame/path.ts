import { hash } from "./hash";

/** One level of a path from the root. The module is given only where the name is ambiguous. */
export interface PathStep {
  name: string;
  module?: string;
  /** Whether `name` is only the name's digest, as a long path's URL has it. */
  isDigest?: true;
}

export type FramePath = readonly PathStep[];

/** Proxies often refuse a URL over 8 kB, and one may hold two paths. The server reads the short form too. */
const MAX_SPELLED_LENGTH = 1500;
const DIGESTS = "digests:";
const DIGITS = 6;
const RADIX = 36;

/** As the API and the page's own URL take a path. */
export function focusParams(path: FramePath): { focus: string; focus_modules: string } {
  if (path.length === 0) return { focus: "", focus_modules: "" };
  const names = path.map((step) => step.name).join(";");
  const isSpelled =
    !path.some((step) => step.isDigest) && new URLSearchParams({ names }).toString().length <= MAX_SPELLED_LENGTH;
  return {
    focus: isSpelled ? names : DIGESTS + path.map(digestOf).join(""),
    focus_modules: path.flatMap(({ module }, step) => (module === undefined ? [] : `${step}@${module}`)).join(";"),
  };
}

export function readPath(focus: string | null | undefined, modules = ""): FramePath {
  const path: PathStep[] = focus?.startsWith(DIGESTS)
    ? (focus.slice(DIGESTS.length).match(new RegExp(`.{${DIGITS}}`, "g")) ?? []).map((name) => ({
        name,
        isDigest: true,
      }))
    : (focus?.split(";") ?? []).map((name) => ({ name }));
  for (const [index, text] of modules.split(";").entries()) {
    const [, place, module] = /^(\d*)@(.*)/.exec(text) ?? [];
    // Without a number, a module is that of the step at its own place in the list.
    const step = path[place ? Number(place) : index];
    if (step && module !== undefined) step.module = module;
  }
  return path;
}

/** Whether `step` allows all that `other` stands for. */
export function covers(step: PathStep, other: PathStep): boolean {
  const hasName = step.isDigest === other.isDigest ? step.name === other.name : digestOf(step) === digestOf(other);
  return hasName && (step.module === undefined || step.module === other.module);
}

export function startsWith(path: FramePath, start: FramePath): boolean {
  return start.every((step, index) => !!path[index] && covers(step, path[index]));
}

function digestOf({ name, isDigest }: PathStep): string {
  return isDigest ? name : (hash(name) % RADIX ** DIGITS).toString(RADIX).padStart(DIGITS, "0");
}
