import { ancestry, at, type FlameTree, type NodeId } from "./tree";

export const ROW_CSS_PX = 19;

/** A narrower frame could be neither seen nor hit, so runs of them become one `rest` bar. */
const MIN_BAR_CSS_PX = 1;

export interface Bar {
  /** For a `rest` bar, the parent of the frames that it stands for. */
  node: NodeId;
  role: "frame" | "ancestor" | "rest";
  row: number;
  leftCssPx: number;
  widthCssPx: number;
}

/** The bars of each row, left to right. Row 0 holds the root. */
export type Rows = readonly (readonly Bar[])[];

/** Measured from the top left corner of the whole graph, not of the part scrolled into view. */
export interface CssPoint {
  x: number;
  y: number;
}

/** Spreads `focus` over the whole width. The work follows the bars that show, not the size of the tree. */
export function layOut(tree: FlameTree, focus: NodeId, widthCssPx: number): Rows {
  const rows: Bar[][] = ancestry(tree, focus).map((node, row) => [
    { node, role: node === focus ? "frame" : "ancestor", row, leftCssPx: 0, widthCssPx },
  ]);
  if (at(tree.total, focus) === 0) return rows;
  const cssPxPerWeight = widthCssPx / at(tree.total, focus);
  for (let above = rows.at(-1) ?? []; ;) {
    const below: Bar[] = [];
    for (const bar of above) if (bar.role === "frame") layOutChildren(tree, bar, cssPxPerWeight, below);
    if (below.length === 0) return rows;
    rows.push(below);
    above = below;
  }
}

function layOutChildren(tree: FlameTree, parent: Bar, cssPxPerWeight: number, bars: Bar[]): void {
  const row = parent.row + 1;
  let leftCssPx = parent.leftCssPx;
  let restCssPx = 0;
  const closeRest = () => {
    if (restCssPx >= MIN_BAR_CSS_PX)
      bars.push({ node: parent.node, role: "rest", row, leftCssPx, widthCssPx: restCssPx });
    leftCssPx += restCssPx;
    restCssPx = 0;
  };
  for (let node = parent.node + 1; node < at(tree.end, parent.node); node = at(tree.end, node)) {
    const widthCssPx = at(tree.total, node) * cssPxPerWeight;
    if (widthCssPx < MIN_BAR_CSS_PX) {
      restCssPx += widthCssPx;
      continue;
    }
    closeRest();
    bars.push({ node, role: "frame", row, leftCssPx, widthCssPx });
    leftCssPx += widthCssPx;
  }
  restCssPx += at(tree.trimmed, parent.node) * cssPxPerWeight;
  closeRest();
}

export function barAt(rows: Rows, point: CssPoint): Bar | undefined {
  const bars = rows[Math.floor(point.y / ROW_CSS_PX)] ?? [];
  let [low, high] = [0, bars.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((bars[middle]?.leftCssPx ?? 0) <= point.x) low = middle + 1;
    else high = middle;
  }
  const bar = bars[low - 1];
  return bar && point.x < bar.leftCssPx + bar.widthCssPx ? bar : undefined;
}

export function barOf(rows: Rows, tree: FlameTree, node: NodeId): Bar | undefined {
  return rows[at(tree.depth, node)]?.find((bar) => bar.node === node && bar.role !== "rest");
}

export type Direction = "up" | "down" | "left" | "right";

/** Where an arrow key leads: to the caller, to the widest callee, or along the row. */
export function neighbour(rows: Rows, tree: FlameTree, from: Bar, direction: Direction): Bar | undefined {
  const framesOf = (row: number) => (rows[row] ?? []).filter((bar) => bar.role !== "rest");
  switch (direction) {
    case "up":
      return from.row === 0 ? undefined : barOf(rows, tree, at(tree.parent, from.node));
    case "down":
      return framesOf(from.row + 1)
        .filter((bar) => at(tree.parent, bar.node) === from.node)
        .sort((a, b) => b.widthCssPx - a.widthCssPx)[0];
    case "left":
      return framesOf(from.row).findLast((bar) => bar.leftCssPx < from.leftCssPx);
    case "right":
      return framesOf(from.row).find((bar) => bar.leftCssPx > from.leftCssPx);
  }
}
