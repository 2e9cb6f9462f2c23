import type { Comparison, FunctionChange } from "../../api/types";
import { useMonthly } from "../../api/useMonthly";
import { extentOf, IntervalBar } from "../../charts/IntervalBar";
import { Link } from "../../components/controls";
import { moveBetweenRows } from "../../components/rowKeys";
import { VERDICTS } from "../../components/VerdictBadge";
import { shortName } from "../../flame/labels";
import { pathOfNames } from "../../flame/tree";
import { formatCostChange, formatInterval, formatPercent } from "../../format/cost";

/** The paths of changes are paths of this shape of tree. */
const PLAIN_TREE = { inlined: "show", group: "function", collapse_recursion: false, invert: false } as const;

/** In the server's order: real changes by size, then cost that moved, then what may be noise. */
export function ChangesTable({ comparison: { functions, cost_unit } }: { comparison: Comparison }) {
  const extent = extentOf(functions.map(({ change }) => change));
  const cost = (value: number) => formatCostChange(value, cost_unit);
  const monthly = useMonthly(cost_unit);
  return (
    <div className="pane scrolling">
      <table className="table changes" aria-label="Ranked changes">
        <thead>
          <tr>
            <th>Function</th>
            <th className="number">Change</th>
            <th>95% interval</th>
          </tr>
        </thead>
        <tbody onKeyDown={moveBetweenRows}>
          {functions.map((row, index) => (
            <tr key={index} className={row.significant ? row.verdict : "noise"}>
              <td>
                <Link
                  className="row-link ellipsis"
                  to={{ ...PLAIN_TREE, focus: pathOfNames(row.path) }}
                  title={[row.name, row.module].filter(Boolean).join("\n")}
                  tabIndex={index === 0 ? 0 : -1}
                >
                  {shortName(row.name)}
                </Link>
                <p className="muted ellipsis">{noteOn(row)}</p>
              </td>
              <td className="number">
                <strong>{cost(row.change.value)}</strong>
                <p className="muted">{percentOf(row)}</p>
                {monthly && <p className="muted">{monthly(row.change.value)} a month</p>}
              </td>
              <td>
                <IntervalBar estimate={row.change} extent={extent} tone={row.significant ? row.verdict : ""} />
                <p className="muted ellipsis">{formatInterval(row.change, cost)}</p>
              </td>
            </tr>
          ))}
          {functions.length === 0 && (
            <tr>
              <td colSpan={3} className="muted">
                No function has enough samples on both sides to be judged.
              </td>
            </tr>
          )}
        </tbody>
      </table>
    </div>
  );
}

function percentOf({ change_percent, presence }: FunctionChange): string {
  if (change_percent) return formatPercent(change_percent.value);
  return presence === "new" ? "new" : "from 0";
}

function noteOn({ verdict, significant, scope, presence, counterpart, module }: FunctionChange): string {
  const unblamed = verdict === "regressed" || verdict === "improved" ? "Changed with the rest" : "Within noise";
  return [
    significant || verdict === "moved" ? VERDICTS[verdict].text : unblamed,
    presence === "gone" && "gone",
    scope === "total" && "with callees",
    counterpart ? `see ${shortName(counterpart)}` : module,
  ]
    .filter(Boolean)
    .join(" · ");
}
