import { useMemo } from "react";

import type { Answer } from "../../api/types";
import { Figures } from "../../components/QualityLine";
import { changeColour } from "../../flame/colours";
import { FlameGraph } from "../../flame/FlameGraph";
import { byModule, type NodeStyle } from "../../flame/look";
import { inspectNode } from "../../flame/ProfileGraph";
import { at, type NodeId } from "../../flame/tree";
import type { Graph } from "../../flame/useZoomableTree";
import { formatBareWeight, formatChange, formatCount, formatShare, formatWeight, signed } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import { useTheme } from "../../view/theme";
import { pageOf, type View } from "../../view/view";
import { changeAt, rowOfLargestChange, sideTree, strengthAt } from "./diffTree";
import { SIDE_TITLES, type SideName, sideSelection } from "./sides";

interface Props {
  graph: Graph<"diff">;
  search: RegExp | undefined;
  /** Shows this side alone, where the default is the change between the two. */
  side?: SideName;
}

export function DiffGraph({ graph: { answer: diff, tree: both }, search, side }: Props) {
  const view = useView();
  const { scale, color } = view;
  const theme = useTheme();
  const tree = useMemo(() => (side ? sideTree(both, diff, side) : both), [both, diff, side]);
  const landmarkRow = useMemo(() => rowOfLargestChange(diff, both), [diff, both]);
  const nodeStyle = useMemo((): NodeStyle => {
    if (side) return byModule(tree, theme, (node) => formatBareWeight(at(tree.total, node), diff[side]));
    const strength = (node: NodeId) => strengthAt(diff, node, { scale, color });
    return {
      colour: (node) => changeColour(strength(node), theme),
      // The figure says what the colour does, for readers who cannot see the colour.
      note: (node) => (strength(node) === 0 ? "" : describeChange(changeAt(diff, node, scale))),
    };
  }, [diff, tree, side, scale, color, theme]);
  return (
    <FlameGraph
      label={side ? `Flame graph of the ${SIDE_TITLES[side].toLowerCase()}` : "Differential flame graph"}
      tree={tree}
      nodeStyle={nodeStyle}
      focus={view.focus}
      search={search}
      landmarkRow={side ? 0 : landmarkRow}
      onFocus={(focus) => navigate({ focus })}
      onInspect={(node) => {
        const selection = sideSelection(diff, side ?? (at(diff.nodes.target, node) > 0 ? "target" : "base"));
        inspectNode(tree, node, pageOf(view, "explore", { ...selection, inlined: view.inlined, group: view.group }));
      }}
      describe={(node) => <ChangeFigures diff={diff} node={node} scale={scale} />}
    />
  );
}

function describeChange({ expected, target }: ReturnType<typeof changeAt>): string {
  if (expected === 0) return "new";
  return target === 0 ? "gone" : formatChange(target / expected - 1);
}

function ChangeFigures({ diff, node, scale }: { diff: Answer<"diff">; node: NodeId; scale: View["scale"] }) {
  const change = changeAt(diff, node, scale);
  const difference = change.target - change.expected;
  const describeSide = (name: SideName) => {
    const [weight, samples] = [at(diff.nodes[name], node), at(diff.nodes[`${name}_samples`], node)];
    const figures = [formatWeight(weight, diff[name]), formatShare(weight, diff[name].total.weight)];
    return [...figures, ...(samples > 0 ? [formatCount(samples, "sample")] : [])].join(" · ");
  };
  const judgement = diff.nodes.blamed[node]
    ? "This function changed by more than noise explains."
    : diff.nodes.significant[node]
      ? "Carries a real change in a function above or below it."
      : "Not told apart from noise.";
  return (
    <>
      <Figures
        rows={[
          [SIDE_TITLES.base, describeSide("base")],
          [SIDE_TITLES.target, describeSide("target")],
          ["Expected if unchanged", formatWeight(change.expected, diff.target)],
          [
            "Change",
            `${signed(difference, formatWeight(Math.abs(difference), diff.target))} · ${describeChange(change)}`,
          ],
        ]}
      />
      <p className="muted">{judgement}</p>
    </>
  );
}
