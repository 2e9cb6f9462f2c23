import type { Answer, Frame } from "../api/types";
import { covers, type FramePath, type PathStep } from "./path";

/** An index into one tree's columns. Node 0 is the root. */
export type NodeId = number;

export const ROOT: NodeId = 0;

/** A call tree as columns of equal length, in pre-order. */
export interface TreeColumns {
  frames: readonly Frame[];
  parent: readonly number[];
  frame: readonly number[];
  total: readonly number[];
  /** The weight of each node's children that the server left out. */
  trimmed: readonly number[];
}

export interface FlameTree extends TreeColumns {
  depth: Uint32Array;
  /** One past each node's last descendant, which is its next sibling if it has one. */
  end: Uint32Array;
}

const NO_FRAME: Frame = { name: "", module: "", kind: "marker" };

export function buildTree(columns: TreeColumns): FlameTree {
  const { parent } = columns;
  const depth = new Uint32Array(parent.length);
  const end = new Uint32Array(parent.length);
  for (let node = 1; node < parent.length; node++) depth[node] = at(depth, at(parent, node)) + 1;
  for (let node = parent.length - 1; node >= 0; node--) {
    end[node] = Math.max(at(end, node), node + 1);
    end[at(parent, node)] = Math.max(at(end, at(parent, node)), at(end, node));
  }
  return { ...columns, depth, end };
}

export function profileTree({ frames, nodes }: Answer<"flamegraph">): FlameTree {
  return buildTree({ frames, ...nodes });
}

export function at(column: ArrayLike<number>, node: NodeId): number {
  return column[node] ?? 0;
}

export function frameOf(tree: TreeColumns, node: NodeId): Frame {
  return tree.frames[at(tree.frame, node)] ?? NO_FRAME;
}

export function childrenOf(tree: FlameTree, node: NodeId): NodeId[] {
  const children = [];
  for (let child = node + 1; child < at(tree.end, node); child = at(tree.end, child)) children.push(child);
  return children;
}

/** The nodes from the root down to `node`, both included. */
export function ancestry(tree: FlameTree, node: NodeId): NodeId[] {
  const nodes = [node];
  for (let step = node; step !== ROOT; step = at(tree.parent, step)) nodes.push(at(tree.parent, step));
  return nodes.reverse();
}

/** The path that finds `node` again in the answer to another query, where node numbers differ. */
export function pathTo(tree: FlameTree, node: NodeId): FramePath {
  return ancestry(tree, node)
    .slice(1)
    .map((step) => {
      const { name, module } = frameOf(tree, step);
      const namesakes = childrenOf(tree, at(tree.parent, step)).filter((other) => frameOf(tree, other).name === name);
      return namesakes.length > 1 ? { name: foldedName(name), module: foldedName(module) } : { name: foldedName(name) };
    });
}

export function pathOfNames(names: readonly string[]): FramePath {
  return names.map((name) => ({ name: foldedName(name) }));
}

/** `path` with names in place of its digests, as far as the tree holds it. */
export function spelled(tree: FlameTree, path: FramePath): FramePath {
  if (!path.some((step) => step.isDigest)) return path;
  const known = ancestry(tree, follow(tree, path)).slice(1);
  return path.map((step, index) => {
    const node = known[index];
    if (node === undefined) return step;
    const { name } = stepOf(frameOf(tree, node));
    return step.module === undefined ? { name } : { name, module: step.module };
  });
}

/** The deepest node along `path`. It has the path's length as its depth if the tree holds all of it. */
export function follow(tree: FlameTree, path: FramePath): NodeId {
  let deepest = ROOT;
  let candidates = [ROOT];
  for (const step of path) {
    candidates = candidates
      .flatMap((node) => childrenOf(tree, node))
      .filter((node) => covers(step, stepOf(frameOf(tree, node))));
    if (candidates.length === 0) break;
    deepest = candidates.reduce((best, node) => (at(tree.total, node) > at(tree.total, best) ? node : best));
  }
  return deepest;
}

/** Whether the server has more to show at the end of `path` than this tree does. */
export function lacksDetail(tree: FlameTree, path: FramePath): boolean {
  const node = follow(tree, path);
  if (at(tree.depth, node) < path.length) return at(tree.trimmed, node) > 0;
  for (let inner = node; inner < at(tree.end, node); inner++) if (at(tree.trimmed, inner) > 0) return true;
  return false;
}

function stepOf({ name, module }: Frame): PathStep {
  return { name: foldedName(name), module: foldedName(module) };
}

/** A name as folded text, and so the API's `focus`, spells it. */
function foldedName(name: string): string {
  return name.replaceAll(";", ":").replace(/[\r\n]/g, " ");
}
