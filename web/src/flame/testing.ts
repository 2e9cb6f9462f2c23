import { buildTree, type FlameTree, follow, type NodeId, pathOfNames } from "./tree";

interface Branch {
  total: number;
  trimmed: number;
  children: Map<string, Branch>;
}

/** A tree as the server would send it for folded stacks. A frame is `name` or `module!name`; `…` is trimmed. */
export function treeOf(stacks: Record<string, number>): FlameTree {
  const newBranch = (): Branch => ({ total: 0, trimmed: 0, children: new Map() });
  const root = newBranch();
  for (const [stack, weight] of Object.entries(stacks)) {
    let branch = root;
    root.total += weight;
    for (const name of stack.split(";")) {
      if (name === "…") {
        branch.trimmed += weight;
        break;
      }
      const child = branch.children.get(name) ?? newBranch();
      branch.children.set(name, child);
      child.total += weight;
      branch = child;
    }
  }
  const nodes: { text: string; parent: number; branch: Branch }[] = [];
  const visit = (text: string, branch: Branch, parent: number) => {
    const node = nodes.push({ text, parent, branch }) - 1;
    for (const [name, child] of [...branch.children].sort(([a], [b]) => (a < b ? -1 : 1))) visit(name, child, node);
  };
  visit("all", root, 0);
  return buildTree({
    frames: nodes.map(({ text }) => {
      const [name = "", module = ""] = text.split("!").reverse();
      return { name, module, kind: "function" };
    }),
    frame: nodes.map((_, node) => node),
    parent: nodes.map(({ parent }) => parent),
    total: nodes.map(({ branch }) => branch.total),
    trimmed: nodes.map(({ branch }) => branch.trimmed),
  });
}

export function nodeAt(tree: FlameTree, stack: string): NodeId {
  return follow(tree, pathOfNames(stack.split(";")));
}

/** Numbers in [0, 1) that repeat for a seed (a Lehmer generator). */
export function seededRandom(seed: number): () => number {
  let state = seed * 7919 + 1;
  return () => (state = (state * 48271) % 0x7fffffff) / 0x7fffffff;
}
