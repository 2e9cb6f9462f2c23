import { memo, useRef, useState } from "react";

import type { Answer, TopFunction } from "../../api/types";
import { useApi } from "../../api/useApi";
import { useMonthly } from "../../api/useMonthly";
import { Link } from "../../components/controls";
import { FunctionName } from "../../components/FunctionName";
import { Icon } from "../../components/Icon";
import { moveBetweenRows } from "../../components/rowKeys";
import { Loaded } from "../../components/states";
import { useSettled } from "../../components/useSettled";
import { useSize } from "../../components/useSize";
import { focusParams } from "../../flame/path";
import { inspecting, isChosen } from "../../flame/ProfileGraph";
import { searchPattern } from "../../flame/search";
import { formatBareWeight, formatCores, formatShare } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import type { Selection } from "../../view/selection";
import type { View } from "../../view/view";

const MAX_ROWS = 100;
/** A search looks through many more functions than are listed. */
const MAX_SEARCHED = 10_000;
/** A zoom's graph and its table do not both fit in one screen refresh, so the table follows a few later. */
const AFTER_GRAPH_MS = 80;
const ROW_CSS_PX = 28;
const LEAST_DRAWN_ROWS = 20;

const ORDERS: Record<View["sort"], (a: TopFunction, b: TopFunction) => number> = {
  self: (a, b) => b.self - a.self,
  total: (a, b) => b.total - a.total,
  name: (a, b) => a.name.localeCompare(b.name),
};

/** The parameters of `top` that give the table's rows. */
export function functionParams(view: View, selection: Selection) {
  // An inverted path, or one from a function, is no path of the whole tree.
  const focus = view.invert || view.function !== "" ? [] : view.focus;
  return {
    ...selection,
    inlined: view.inlined,
    group: view.group,
    collapse_recursion: view.collapse_recursion,
    ...focusParams(focus),
    order: view.sort === "total" ? "total" : "self",
  } as const;
}

/** The costliest functions of the stacks in focus. */
export function FunctionTable({ selection }: { selection: Selection }) {
  const view = useView();
  const wanted = { ...functionParams(view, selection), limit: view.search === "" ? MAX_ROWS : MAX_SEARCHED };
  const params = JSON.parse(useSettled(JSON.stringify(wanted), AFTER_GRAPH_MS)) as typeof wanted;
  const query = useApi("top", params);
  // A file that does not say how long it took has no rate worth showing.
  const hasCores = query.data?.rate?.unit === "cores" && query.data.quality.duration_ms > 0;
  const monthly = useMonthly(hasCores ? "cores" : undefined);
  // Rows out of sight take most of a zoom's time, so they wait until the table is scrolled or has the focus.
  const pane = useRef<HTMLDivElement>(null);
  const [isScrolled, setScrolled] = useState(false);
  const [hasFocus, setHasFocus] = useState(false);
  const rowsInSight = Math.max(LEAST_DRAWN_ROWS, Math.ceil(useSize(pane).heightCssPx / ROW_CSS_PX));
  const drawnRows = isScrolled || hasFocus ? MAX_ROWS : rowsInSight;
  const heading = (sort: View["sort"], text: string) => (
    <th
      className={sort === "name" ? "" : "number weight"}
      aria-sort={view.sort !== sort ? undefined : sort === "name" ? "ascending" : "descending"}
    >
      <button type="button" onClick={() => navigate({ sort }, { replace: true })}>
        {text}
        {view.sort === sort && <Icon name={sort === "name" ? "up" : "down"} />}
      </button>
    </th>
  );
  return (
    <div
      ref={pane}
      className="pane scrolling"
      onScroll={(event) => setScrolled(event.currentTarget.scrollTop > 0)}
      onFocus={() => setHasFocus(true)}
      onBlur={() => setHasFocus(false)}
    >
      <Loaded query={query}>
        {(top) => (
          <table className="table dense" aria-label="Functions">
            <thead>
              <tr>
                {heading("name", params.focus ? "Function, in the zoomed part" : "Function")}
                {heading("self", "Self")}
                {heading("total", "Total")}
                {hasCores && <th className="number cores">{params.order === "total" ? "Total" : "Self"} cores</th>}
                {monthly && <th className="number money">A month</th>}
              </tr>
            </thead>
            <Rows
              top={top}
              drawnRows={drawnRows}
              search={view.search}
              sort={view.sort}
              function={view.function}
              module={view.module}
              hasCores={hasCores}
              monthly={monthly}
            />
          </table>
        )}
      </Loaded>
    </div>
  );
}

interface RowsProps extends Pick<View, "search" | "sort" | "function" | "module"> {
  top: Answer<"top">;
  drawnRows: number;
  hasCores: boolean;
  monthly: ((cores: number) => string) | undefined;
}

// Spared the zooms of the graph, which must fit in one screen refresh.
const Rows = memo(function Rows({ top, drawnRows, search, sort, hasCores, monthly, ...inspected }: RowsProps) {
  const pattern = searchPattern(search, top.functions);
  const found = top.functions.filter(({ name }) => pattern?.test(name) ?? true);
  const undrawnRows = Math.min(found.length, MAX_ROWS) - drawnRows;
  const heaviest = {
    self: Math.max(...found.map((row) => row.self)),
    total: Math.max(...found.map((row) => row.total)),
  };
  const cell = (weight: number, column: "self" | "total") => (
    <td className="number meter" style={{ backgroundSize: `${(96 * weight) / (heaviest[column] || 1)}% 20px` }}>
      {formatBareWeight(weight, top)}
      <span className="muted share">{formatShare(weight, top.total.weight)}</span>
    </td>
  );
  const coresOf = (row: TopFunction) => (sort === "total" ? row.total_cost : row.self_cost) ?? 0;
  return (
    <tbody onKeyDown={moveBetweenRows}>
      {found
        .slice(0, MAX_ROWS)
        .sort(ORDERS[sort])
        .slice(0, drawnRows)
        .map((row, index) => (
          <tr key={index} className={isChosen(row, inspected) ? "current" : ""}>
            <td>
              <Link className="row-link" to={inspecting(row)} tabIndex={index === 0 ? 0 : -1}>
                <FunctionName frame={row} />
              </Link>
            </td>
            {cell(row.self, "self")}
            {cell(row.total, "total")}
            {hasCores && <td className="number">{formatCores(coresOf(row)).replace(/ .*/, "")}</td>}
            {monthly && <td className="number">{monthly(coresOf(row))}</td>}
          </tr>
        ))}
      {undrawnRows > 0 && <tr aria-hidden style={{ height: undrawnRows * ROW_CSS_PX }} />}
      {(found.length === 0 || found.length >= MAX_ROWS) && (
        <tr>
          <td colSpan={3 + Number(hasCores) + Number(Boolean(monthly))} className="muted">
            {found.length === 0 ? "No function here matches." : `The costliest ${MAX_ROWS}. Search to find the others.`}
          </td>
        </tr>
      )}
    </tbody>
  );
});
