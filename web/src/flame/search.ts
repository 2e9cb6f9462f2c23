import type { Frame } from "../api/types";
import { ancestry, at, childrenOf, type FlameTree, frameOf, type NodeId, ROOT } from "./tree";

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
  /** For each node, how many of those before it match or lead to a match in `whole`. */
  before: Uint32Array;
  /** Matching nodes that have no matching caller, heaviest first. */
  outermost: readonly NodeId[];
  /** The weight of the stacks that hold a match, each counted once. */
  weight: number;
}

/** `whole` has the way to every match, also to those that were trimmed from `tree`. */
export function findMatches(tree: FlameTree, pattern: RegExp, whole?: FlameTree): Matches {
  const leading = whole ? sharedNodes(tree, whole) : new Set<NodeId>();
  const frames = tree.frames.map((frame) => pattern.test(frame.name));
  const before = new Uint32Array(tree.parent.length + 1);
  const outermost = [];
  let coveredUntil = 0;
  for (let node = 1; node < tree.parent.length; node++) {
    const matches = frames[at(tree.frame, node)] === true;
    before[node + 1] = at(before, node) + Number(matches || leading.has(node));
    if (matches && node >= coveredUntil) {
      outermost.push(node);
      coveredUntil = at(tree.end, node);
    }
  }
  outermost.sort((a, b) => at(tree.total, b) - at(tree.total, a));
  return { frames, before, outermost, weight: outermost.reduce((sum, node) => sum + at(tree.total, node), 0) };
}

/** The nodes of `tree` that `other` has too. */
function sharedNodes(tree: FlameTree, other: FlameTree): Set<NodeId> {
  const keyOf = (tree: FlameTree, node: NodeId) => `${frameOf(tree, node).module}\n${frameOf(tree, node).name}`;
  const twins = new Map([[ROOT, ROOT]]);
  // The loop also visits the entries that it adds.
  for (const [node, twin] of twins) {
    const candidates = new Map(childrenOf(other, twin).map((child) => [keyOf(other, child), child]));
    for (const child of childrenOf(tree, node)) {
      const found = candidates.get(keyOf(tree, child));
      if (found !== undefined) twins.set(child, found);
    }
  }
  return new Set(twins.keys());
}

/** A matching frame that has no matching caller. */
export interface Found {
  tree: FlameTree;
  node: NodeId;
}

/** Heaviest first. A call that both sides of a diff have is listed once, by its names, as a diff merges them. */
export function listMatches(trees: readonly FlameTree[], pattern: RegExp): Found[] {
  const found = trees.flatMap((tree) => findMatches(tree, pattern).outermost.map((node) => ({ tree, node })));
  if (trees.length < 2) return found;
  const share = ({ tree, node }: Found) => at(tree.total, node) / at(tree.total, ROOT);
  const namesOf = ({ tree, node }: Found) =>
    ancestry(tree, node)
      .map((step) => frameOf(tree, step).name)
      .join("\n");
  return [...new Map(found.sort((a, b) => share(b) - share(a)).map((match) => [namesOf(match), match])).values()];
}

/** Whether `node` matches, or anything that it calls, however indirectly. */
export function leadsToMatch(tree: FlameTree, matches: Matches, node: NodeId): boolean {
  return at(matches.before, at(tree.end, node)) > at(matches.before, node);
}
