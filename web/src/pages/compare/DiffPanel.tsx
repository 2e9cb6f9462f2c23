import { useMemo } from "react";

import { apiUrl } from "../../api/client";
import type { Answer, Params } from "../../api/types";
import { Checkbox, Link, Segments, Select } from "../../components/controls";
import { csvUrl, MAX_CSV_ROWS } from "../../components/CsvLink";
import { type Download, DownloadMenu, inEveryFormat } from "../../components/DownloadMenu";
import { QualityLine } from "../../components/QualityLine";
import { Notice } from "../../components/states";
import { DetailState } from "../../flame/DetailState";
import { ChangeLegend, KindLegend } from "../../flame/legends";
import { focusParams } from "../../flame/path";
import { SearchBox } from "../../flame/SearchBox";
import { Trail } from "../../flame/Trail";
import { shapeOf, TreeOptions } from "../../flame/TreeOptions";
import { useSearch } from "../../flame/useSearch";
import type { ZoomableTree } from "../../flame/useZoomableTree";
import { navigate, useView } from "../../view/navigation";
import { halves } from "../../view/range";
import { type Selection, UPLOADS_SERVICE } from "../../view/selection";
import type { View } from "../../view/view";
import { ChangesTable } from "./ChangesTable";
import { DiffGraph } from "./DiffGraphs";
import { sideTree } from "./diffTree";
import { mapSides, SIDE_TITLES, type Sides, SIDES, sideSelection, writeSides } from "./sides";

interface Props {
  zoomable: ZoomableTree<"diff">;
  params: Params<"diff">;
  selection: Selection;
  sides: Sides;
}

export function DiffPanel({ zoomable, params, selection, sides: asked }: Props) {
  const { whole, shown, isLoadingDetail } = zoomable;
  const view = useView();
  const sides = useMemo(
    () =>
      whole
        ? SIDES.map((name) => ({
            name,
            selection: sideSelection(whole.answer, name),
            tree: sideTree(whole.tree, whole.answer, name),
            totalWeight: whole.answer[name].total.weight,
          }))
        : [],
    [whole],
  );
  const searched = sides.map((side) => ({ ...side, params: { ...side.selection, ...shapeOf(view) } }));
  const search = useSearch(searched, shown?.tree.frames);
  const { pattern, results } = search;
  if (!whole || !shown) return null;
  const diff = whole.answer;
  const share = `${results.map((result) => result.share).join(" → ")} of all`;
  if (SIDES.every((name) => diff[name].total.weight === 0))
    return <NothingToCompare selection={selection} sides={asked} />;
  return (
    <section className="card stacks" aria-label="Changes">
      <header className="card-head">
        <SearchBox search={search} share={share} />
        <span className="spacer" />
        <TreeOptions>
          <Select
            label="Scale the baseline"
            value={view.scale}
            options={[
              ["adjusted", "to the target's traffic"],
              ["share", "to the same total"],
              ["absolute", "to the same time"],
            ]}
            onChange={(scale) => navigate({ scale })}
          />
          <Checkbox
            label="Colour changes that may be noise"
            checked={view.color === "all"}
            onChange={(all) => navigate({ color: all ? "all" : "significant" })}
          />
        </TreeOptions>
        <Segments
          label="Graph"
          value={view.graph}
          options={[
            ["diff", "Differential"],
            ["sides", "Side by side"],
          ]}
          onChange={(graph) => navigate({ graph })}
        />
        <DownloadMenu downloads={downloadsOf(diff, params, view)} />
      </header>
      <div className={`panes ${view.graph === "diff" ? "both" : ""}`}>
        <div className="pane">
          <div className="pane-head" aria-busy={isLoadingDetail}>
            <Trail root="All stacks" path={view.focus} tree={shown.tree} to={(focus) => ({ focus })} />
            <DetailState zoomable={zoomable} />
            <span className="spacer" />
            {view.graph === "diff" ? <ChangeLegend /> : <KindLegend frames={shown.tree.frames} />}
          </div>
          {view.graph === "diff" ? (
            <DiffGraph graph={shown} search={pattern} />
          ) : (
            <div className="panes halves">
              {SIDES.map((name) => (
                <div key={name} className="pane">
                  <h2 className="pane-head">
                    {SIDE_TITLES[name]} <span className="muted ellipsis">{diff[name].version ?? diff[name].match}</span>
                  </h2>
                  <DiffGraph graph={shown} search={pattern} side={name} />
                </div>
              ))}
            </div>
          )}
        </div>
        {view.graph === "diff" && <ChangesTable comparison={diff} />}
      </div>
      <footer className="card-foot">
        {SIDES.map((name) => (
          <QualityLine key={name} summary={diff[name]} of={SIDE_TITLES[name]} />
        ))}
      </footer>
    </section>
  );
}

function NothingToCompare({ selection, sides }: Pick<Props, "selection" | "sides">) {
  const view = useView();
  if (selection.service === UPLOADS_SERVICE && SIDES.every((name) => sides[name].match === "")) {
    return (
      <section className="card stacks">
        <Notice icon="swap" title="Choose two files">
          <p>
            Filter each side by the label <code>file</code>.
          </p>
        </Notice>
      </section>
    );
  }
  const [base, target] = halves(selection);
  const inHalves = mapSides((name) => ({ ...sides[name], ...{ base, target }[name], version: "" }));
  return (
    <section className="card stacks">
      <Notice icon="swap" title="Choose what to compare">
        <p>
          Deployments are the values of the label <code>version</code>. Any two ranges or sets of labels can be compared
          too.
        </p>
        <Link className="button primary" to={writeSides(view, inHalves)}>
          Compare recent data with the time before
        </Link>
      </Notice>
    </section>
  );
}

/** pprof and speedscope have no way to hold two sides, so each side is a file of its own. */
function downloadsOf(diff: Answer<"diff">, params: Params<"diff">, view: View): Download[] {
  const { focus } = focusParams(view.focus);
  const diffUrl = (format: "svg" | "folded") =>
    apiUrl("diff", { ...params, focus, format, view: view.scale, color: view.color });
  return [
    {
      title: "Differential",
      fileStem: `${diff.service}-diff`,
      urls: { svg: diffUrl("svg"), folded: diffUrl("folded") },
    },
    ...SIDES.map((name) => ({
      title: SIDE_TITLES[name],
      fileStem: `${diff.service}-${name}`,
      urls: inEveryFormat({ ...sideSelection(diff, name), ...shapeOf(view), focus }),
    })),
    {
      title: "Ranked changes",
      fileStem: `${diff.service}-changes`,
      urls: { csv: csvUrl("compare", { ...params, limit: MAX_CSV_ROWS, format: undefined }) },
    },
  ];
}
