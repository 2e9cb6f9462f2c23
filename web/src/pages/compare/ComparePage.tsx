import { useCallback } from "react";

import type { Answer } from "../../api/types";
import { useApi } from "../../api/useApi";
import { IconButton, Link } from "../../components/controls";
import { LiveToggle } from "../../components/LiveToggle";
import { SelectionBar } from "../../components/SelectionBar";
import { Loaded } from "../../components/states";
import { shapeOf } from "../../flame/TreeOptions";
import { useZoomableTree } from "../../flame/useZoomableTree";
import { isLatest } from "../../view/changes";
import { navigate, useView } from "../../view/navigation";
import { type Catalog, selectionOf } from "../../view/selection";
import { CounterTable } from "./CounterTable";
import { DiffPanel } from "./DiffPanel";
import { diffTree } from "./diffTree";
import { LoadOptions } from "./LoadOptions";
import { SideCard } from "./SideCard";
import { comparisonParams, LATEST, sidesOf, swapped, withFixedRanges } from "./sides";
import { VerdictBanner } from "./VerdictBanner";

const MAX_DEPLOYMENTS = 200;

export function ComparePage({ catalog }: { catalog: Catalog }) {
  const view = useView();
  const selection = selectionOf(view, catalog);
  const params = { ...comparisonParams(view, selection), ...shapeOf(view) };
  const treeOf = useCallback((diff: Answer<"diff">) => diffTree(diff, view.scale), [view.scale]);
  const zoomable = useZoomableTree("diff", params, view.focus, treeOf);
  const { service, type, match } = selection;
  const deployments = useApi("deployments", { service, type, match, compare: 0, limit: MAX_DEPLOYMENTS }).data;
  const { data: comparison, isPlaceholderData, isFetched } = zoomable.query;
  // Only the server knows which deployments are the latest.
  const knowsSides = !!comparison || isFetched || !isLatest(view);
  const sides = sidesOf(view, selection, catalog, comparison);
  const shared = { sides, comparison, selection, deployments: deployments?.deployments ?? [] };
  return (
    <div className="page filling">
      <h1 className="visually-hidden">Compare {service}</h1>
      <SelectionBar catalog={catalog} selection={selection}>
        {!isLatest(view) && (
          <Link className="button" to={LATEST}>
            Latest deployment
          </Link>
        )}
        <LoadOptions fixedSides={comparison && !isPlaceholderData ? withFixedRanges(view, sides, comparison) : {}} />
        <LiveToggle />
      </SelectionBar>
      {knowsSides && (
        <div className="loaded fitted" aria-busy={isPlaceholderData}>
          {comparison && <VerdictBanner comparison={comparison} />}
          <div className="sides">
            <SideCard name="base" {...shared} />
            <IconButton icon="swap" label="Swap the sides" onClick={() => navigate(swapped(view, sides))} />
            <SideCard name="target" {...shared} />
          </div>
        </div>
      )}
      <Loaded query={zoomable.query}>
        {(diff) => (
          <>
            <CounterTable comparison={diff} />
            <DiffPanel zoomable={zoomable} params={params} selection={selection} sides={sides} />
          </>
        )}
      </Loaded>
    </div>
  );
}
