import type { Frame, Params } from "../../api/types";
import { useApi } from "../../api/useApi";
import { Link } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { Loaded } from "../../components/states";
import { DetailState } from "../../flame/DetailState";
import { ProfileGraph } from "../../flame/ProfileGraph";
import { Trail } from "../../flame/Trail";
import { at, frameOf, profileTree, ROOT } from "../../flame/tree";
import { type Graph, useZoomableTree } from "../../flame/useZoomableTree";
import { formatShare, formatWeight } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import { UNFOCUSED } from "../../view/view";

export function FunctionHeading({ graph: { answer, tree } }: { graph: Graph<"flamegraph"> }) {
  const view = useView();
  const total = at(tree.total, ROOT);
  return (
    <div className="pane-head function-heading">
      <h2 className="ellipsis" title={view.function}>
        {view.function} <span className="muted">{view.module}</span>
      </h2>
      <span className="muted nowrap">
        {total === 0
          ? "is in no stack of this selection"
          : `${formatWeight(total, answer)} · ${formatShare(total, answer.total.weight)} of all`}
      </span>
      <span className="spacer" />
      {view.group === "function" && (
        <Link className="button quiet small" to={{ view: "code", ...UNFOCUSED }}>
          <Icon name="code" />
          Source and assembly
        </Link>
      )}
      <Link className="button small" to={{ function: "", module: "", ...UNFOCUSED }}>
        <Icon name="close" />
        All functions
      </Link>
    </div>
  );
}

export function CallersGraph({
  params,
  search,
}: {
  params: Params<"flamegraph"> & Params<"top">;
  search: RegExp | undefined;
}) {
  const { callers_focus } = useView();
  const zoomable = useZoomableTree("flamegraph", { ...params, invert: true }, callers_focus, profileTree);
  const { query, shown } = zoomable;
  // Its callers' stacks end at the function, and do not say in how many of them it was the one that ran.
  const costs = useApi("top", { ...params, invert: true }, { keepsWhile: () => false }).data?.functions;
  const selfOf = (frame: Frame) =>
    costs?.find(({ name, module, kind }) => name === frame.name && module === frame.module && kind === frame.kind)
      ?.self;
  return (
    <>
      <div className="pane-head">
        <Trail root="Callers" path={callers_focus} tree={shown?.tree} to={(callers_focus) => ({ callers_focus })} />
        <DetailState zoomable={zoomable} />
      </div>
      <Loaded query={query}>
        {() =>
          shown && (
            <ProfileGraph
              label="Callers"
              graph={shown}
              focus={callers_focus}
              search={search}
              invertedSelf={(node) => selfOf(frameOf(shown.tree, node))}
              onFocus={(callers_focus) => navigate({ callers_focus })}
            />
          )
        }
      </Loaded>
    </>
  );
}
