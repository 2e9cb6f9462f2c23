import type { Answer } from "../../api/types";
import { at, buildTree, type FlameTree, type NodeId } from "../../flame/tree";
import type { View } from "../../view/view";
import type { SideName } from "./sides";

type Diff = Pick<Answer<"diff">, "frames" | "nodes" | "scales">;

/** A node is as wide as both sides together, so that code which is gone shows as well as code which is new. */
export function diffTree({ frames, nodes, scales }: Diff, scale: View["scale"]): FlameTree {
  const both = (base: number[], target: number[]) =>
    base.map((weight, node) => weight * scales[scale] + at(target, node));
  return buildTree({
    frames,
    parent: nodes.parent,
    frame: nodes.frame,
    total: both(nodes.base, nodes.target),
    trimmed: both(nodes.base_trimmed, nodes.target_trimmed),
  });
}

/** The same nodes, with the weights of one side. */
export function sideTree(tree: FlameTree, { nodes }: Diff, name: SideName): FlameTree {
  return { ...tree, total: nodes[name], trimmed: nodes[`${name}_trimmed`] };
}

/** The target's weight, and what it would be had nothing changed. */
export function changeAt({ nodes, scales }: Diff, node: NodeId, scale: View["scale"]) {
  return { expected: at(nodes.base, node) * scales[scale], target: at(nodes.target, node) };
}

/** From -1 to 1. Noise stays grey, and the function that changed is stronger than the frames that only carry it. */
export function strengthAt(diff: Diff, node: NodeId, { scale, color }: Pick<View, "scale" | "color">): number {
  const { expected, target } = changeAt(diff, node, scale);
  const change = (target - expected) / (Math.max(expected, target) || 1);
  if (color === "all") return Math.sign(change) * Math.sqrt(Math.abs(change));
  if (diff.nodes.blamed[node]) return Math.sign(change) * (0.85 + 0.15 * Math.abs(change));
  return diff.nodes.significant[node] ? Math.sign(change) * (0.15 + 0.25 * Math.abs(change)) : 0;
}

/** The row of the largest real change, which may lie far below the top of the graph. */
export function rowOfLargestChange(diff: Diff, tree: FlameTree): number {
  let largest = { row: 0, size: 0 };
  for (const [node, isBlamed] of diff.nodes.blamed.entries()) {
    if (!isBlamed) continue;
    const { expected, target } = changeAt(diff, node, "adjusted");
    const size = Math.abs(target - expected);
    if (size > largest.size) largest = { row: at(tree.depth, node), size };
  }
  return largest.row;
}
