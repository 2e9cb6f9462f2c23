import type { Params } from "../../api/types";
import { Link, Segments } from "../../components/controls";
import { csvUrl, MAX_CSV_ROWS } from "../../components/CsvLink";
import { DownloadMenu, inEveryFormat } from "../../components/DownloadMenu";
import { Icon } from "../../components/Icon";
import { QualityLine } from "../../components/QualityLine";
import { Loaded } from "../../components/states";
import { DetailState } from "../../flame/DetailState";
import { KindLegend } from "../../flame/legends";
import { focusParams } from "../../flame/path";
import { inspecting, ProfileGraph } from "../../flame/ProfileGraph";
import { SearchBox } from "../../flame/SearchBox";
import { Trail } from "../../flame/Trail";
import { at, follow, frameOf, profileTree } from "../../flame/tree";
import { shapeOf, TreeOptions } from "../../flame/TreeOptions";
import { useSearch } from "../../flame/useSearch";
import { type Graph, useZoomableTree } from "../../flame/useZoomableTree";
import { navigate, useView } from "../../view/navigation";
import type { Catalog, Selection } from "../../view/selection";
import { pageOf, UNFOCUSED } from "../../view/view";
import { CallersGraph, FunctionHeading } from "./Callers";
import { EmptySelection } from "./EmptySelection";
import { functionParams } from "./FunctionTable";
import { GoroutineNote } from "./GoroutineNote";
import { TablePane } from "./TablePane";

/** The flame graph and the table. With a function chosen, the graph is of its callees, below one of its callers. */
export function StacksPanel({ catalog, selection }: { catalog: Catalog; selection: Selection }) {
  const view = useView();
  const isInspecting = view.function !== "";
  // A function that is chosen in the table needs room for its graphs.
  const panes = isInspecting && view.panes === "table" ? "both" : view.panes;
  const params = {
    ...selection,
    ...shapeOf(view),
    ...(isInspecting && { function: view.function, module: view.module, invert: false }),
  };
  const zoomable = useZoomableTree("flamegraph", params, view.focus, profileTree);
  const { query, whole, shown, isLoadingDetail, detailError } = zoomable;
  const searched = whole ? [{ params, tree: whole.tree, totalWeight: whole.answer.total.weight }] : [];
  const search = useSearch(searched, shown?.tree.frames);
  const { pattern, results } = search;
  const share = results[0] && `${results[0].share} of all`;
  const downloadOf = (title: string, changes: Partial<Params<"flamegraph">>) => ({
    title,
    fileStem: `${selection.service}-${selection.type}`,
    urls: inEveryFormat({ ...params, ...changes }),
  });
  const downloads = [
    downloadOf(isInspecting ? "Callees" : "This view", focusParams(view.focus)),
    ...(isInspecting ? [downloadOf("Callers", { invert: true, ...focusParams(view.callers_focus) })] : []),
    {
      title: "The table",
      fileStem: `${selection.service}-${selection.type}`,
      urls: { csv: csvUrl("top", { ...functionParams(view, selection), limit: MAX_CSV_ROWS }) },
    },
  ];

  return (
    <section className="card stacks" aria-label="Stacks">
      <header className="card-head">
        <SearchBox search={search} share={share} />
        <span className="spacer" />
        <TreeOptions />
        <Segments
          label="Panes"
          value={panes}
          options={[
            ["both", "Both"],
            ["graph", "Graph"],
            ["table", "Table"],
          ]}
          onChange={(panes) =>
            navigate({ panes, ...(panes === "table" && isInspecting && { function: "", module: "", ...UNFOCUSED }) })
          }
        />
        <DownloadMenu downloads={downloads} />
      </header>
      <Loaded query={query}>
        {(answer) =>
          answer.total.weight === 0 || !shown ? (
            <EmptySelection catalog={catalog} selection={selection} summary={answer} />
          ) : (
            <>
              <GoroutineNote catalog={catalog} selection={selection} frames={shown.tree.frames} />
              <div className={`panes ${panes}`}>
                {panes !== "table" && (
                  <div className="pane">
                    {isInspecting && whole && (
                      <>
                        <FunctionHeading graph={whole} />
                        <CallersGraph params={params} search={pattern} />
                      </>
                    )}
                    <div className="pane-head" aria-busy={isLoadingDetail}>
                      <Trail
                        root={isInspecting ? "Callees" : "All stacks"}
                        path={view.focus}
                        tree={shown.tree}
                        to={(focus) => ({ focus })}
                      />
                      <DetailState zoomable={zoomable} />
                      <span className="spacer" />
                      <FocusActions
                        graph={shown}
                        isSettled={!isLoadingDetail && !detailError && !query.isPlaceholderData}
                      />
                    </div>
                    <ProfileGraph
                      label={isInspecting ? "Callees" : "Flame graph"}
                      graph={shown}
                      focus={view.focus}
                      search={pattern}
                      matchTree={results[0]?.matchTree}
                      invertedSelf={params.invert ? (node) => at(shown.tree.total, node) : undefined}
                      onFocus={(focus) => navigate({ focus })}
                    />
                  </div>
                )}
                {panes !== "graph" && <TablePane selection={selection} />}
              </div>
              <footer className="card-foot">
                <QualityLine summary={answer} />
                {answer.quality.unnamed_weight > answer.total.weight / 100 && (
                  <Link to={pageOf(view, "symbols", { ...selection, match: view.match })}>Missing symbols</Link>
                )}
                <KindLegend frames={shown.tree.frames} />
              </footer>
            </>
          )
        }
      </Loaded>
    </section>
  );
}

function FocusActions({ graph: { tree }, isSettled }: { graph: Graph<"flamegraph">; isSettled: boolean }) {
  const { focus } = useView();
  if (focus.length === 0) return <span className="muted nowrap">Click a frame to zoom in</span>;
  const node = follow(tree, focus);
  if (tree.depth[node] !== focus.length) {
    return isSettled && <span className="warning nowrap">No such stack here; showing its nearest caller</span>;
  }
  return (
    <Link className="button quiet small" to={inspecting(frameOf(tree, node))}>
      <Icon name="fork" />
      Callers and callees
    </Link>
  );
}
