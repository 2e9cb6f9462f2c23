import type { Frame } from "../api/types";
import { at, type FlameTree, type NodeId } from "./tree";

/**
 * Names are full of brackets and dots, so text that occurs in one is taken literally. Other text is a regular
 * expression, if it is a valid one. Case never matters.
 */
export function searchPattern(text: string, frames: readonly Pick<Frame, "name">[]): RegExp | undefined {
  if (text === "") return undefined;
  const literal = literalPattern(text);
  if (frames.some((frame) => literal.test(frame.name))) return literal;
  try {
    return new RegExp(text, "i");
  } catch {
    return literal;
  }
}

export function literalPattern(text: string): RegExp {
  return new RegExp(text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "i");
}

export interface Matches {
  /** Whether each of the tree's frames matches. */
  frames: readonly boolean[];
  /** For each node, how many of the nodes before it match: a subtree holds a match where this grows. */
  before: Uint32Array;
  /** Matching nodes that have no matching caller, heaviest first. */
  outermost: readonly NodeId[];
  /** The weight of the stacks that hold a match, each counted once. */
  weight: number;
}

export function findMatches(tree: FlameTree, pattern: RegExp): Matches {
  const frames = tree.frames.map((frame) => pattern.test(frame.name));
  const before = new Uint32Array(tree.parent.length + 1);
  const outermost = [];
  let coveredUntil = 0;
  for (let node = 1; node < tree.parent.length; node++) {
    const matches = frames[at(tree.frame, node)] === true;
    before[node + 1] = at(before, node) + Number(matches);
    if (matches && node >= coveredUntil) {
      outermost.push(node);
      coveredUntil = at(tree.end, node);
    }
  }
  outermost.sort((a, b) => at(tree.total, b) - at(tree.total, a));
  return { frames, before, outermost, weight: outermost.reduce((sum, node) => sum + at(tree.total, node), 0) };
}

/** Whether anything that `node` calls, however indirectly, matches. */
export function leadsToMatch(tree: FlameTree, matches: Matches, node: NodeId): boolean {
  return at(matches.before, at(tree.end, node)) > at(matches.before, node + 1);
}
