import { useMemo } from "react";

import type { Answer } from "../api/types";
import { formatBareWeight } from "../format/quantity";
import { navigate } from "../view/navigation";
import { useTheme } from "../view/theme";
import { UNFOCUSED, type View } from "../view/view";
import { FlameGraph } from "./FlameGraph";
import { byModule } from "./look";
import { at, buildTree, type FlameTree, frameOf, type FramePath, type NodeId, ROOT } from "./tree";
import type { Graph } from "./useZoomableTree";
import { WeightFigures } from "./WeightFigures";

export function profileTree({ frames, nodes }: Answer<"flamegraph">): FlameTree {
  return buildTree({ frames, ...nodes });
}

/** The view of a function's callers and callees. */
export function inspecting({ name, module }: { name: string; module: string }): Partial<View> {
  return { function: name, module, ...UNFOCUSED };
}

export function inspectNode(tree: FlameTree, node: NodeId, page: Partial<View> = {}): void {
  if (node !== ROOT) navigate({ ...page, ...inspecting(frameOf(tree, node)) });
}

interface Props {
  label: string;
  graph: Graph<"flamegraph">;
  focus: FramePath;
  search: RegExp | undefined;
  onFocus: (path: FramePath) => void;
}

/** The flame graph of one selection. */
export function ProfileGraph({ graph: { answer, tree }, ...props }: Props) {
  const theme = useTheme();
  const nodeStyle = useMemo(
    () => byModule(tree, theme, (node) => formatBareWeight(at(tree.total, node), answer)),
    [answer, tree, theme],
  );
  const { total, self, samples } = answer.nodes;
  return (
    <FlameGraph
      {...props}
      tree={tree}
      nodeStyle={nodeStyle}
      onInspect={(node) => inspectNode(tree, node)}
      describe={(node) => (
        <WeightFigures summary={answer} total={at(total, node)} self={at(self, node)} samples={at(samples, node)} />
      )}
    />
  );
}
