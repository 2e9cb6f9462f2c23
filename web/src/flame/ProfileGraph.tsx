import { useMemo } from "react";

import type { Frame } from "../api/types";
import { formatBareWeight } from "../format/quantity";
import { navigate } from "../view/navigation";
import { useTheme } from "../view/theme";
import { UNFOCUSED, type View } from "../view/view";
import { FlameGraph } from "./FlameGraph";
import { byModule } from "./look";
import type { FramePath } from "./path";
import { at, type FlameTree, frameOf, type NodeId, ROOT } from "./tree";
import type { Graph } from "./useZoomableTree";
import { WeightFigures } from "./WeightFigures";

/** The view of a function's callers and callees. */
export function inspecting({ name, module }: { name: string; module: string }): Partial<View> {
  return { function: name, module, ...UNFOCUSED };
}

/** A view that names no module means the function in any. */
export function isChosen(frame: Frame, view: Pick<View, "function" | "module">): boolean {
  return frame.name === view.function && (view.module === "" || frame.module === view.module);
}

export function inspectNode(tree: FlameTree, node: NodeId, page: Partial<View> = {}): void {
  if (node !== ROOT) navigate({ ...page, ...inspecting(frameOf(tree, node)) });
}

interface Props {
  label: string;
  graph: Graph<"flamegraph">;
  focus: FramePath;
  search: RegExp | undefined;
  matchTree?: FlameTree;
  /** For a graph of callers: the self weight of a frame of its first row. No other has any. */
  invertedSelf?: (node: NodeId) => number | undefined;
  onFocus: (path: FramePath) => void;
}

/** The flame graph of one selection. */
export function ProfileGraph({ graph: { answer, tree }, invertedSelf, ...props }: Props) {
  const theme = useTheme();
  const nodeStyle = useMemo(
    () => byModule(tree, theme, (node) => formatBareWeight(at(tree.total, node), answer)),
    [answer, tree, theme],
  );
  const { total, self, samples } = answer.nodes;
  const selfOf = (node: NodeId) => {
    if (!invertedSelf) return at(self, node);
    return at(tree.depth, node) === 1 ? invertedSelf(node) : undefined;
  };
  return (
    <FlameGraph
      {...props}
      tree={tree}
      nodeStyle={nodeStyle}
      onInspect={(node) => inspectNode(tree, node)}
      describe={(node) => (
        <WeightFigures summary={answer} total={at(total, node)} self={selfOf(node)} samples={at(samples, node)} />
      )}
    />
  );
}
