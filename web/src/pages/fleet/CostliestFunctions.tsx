import { useApi } from "../../api/useApi";
import { useMonthly } from "../../api/useMonthly";
import { Link, Segments } from "../../components/controls";
import { CsvLink, MAX_CSV_ROWS } from "../../components/CsvLink";
import { FunctionName } from "../../components/FunctionName";
import { Loaded } from "../../components/states";
import { inspecting } from "../../flame/ProfileGraph";
import { formatCost } from "../../format/cost";
import { formatShare } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import type { TimeRange } from "../../view/range";
import { pageOf } from "../../view/view";

const MAX_ROWS = 15;
const HEADINGS = { function: "Function", module: "Module", package: "Package" };

export function CostliestFunctions({ range }: { range: TimeRange }) {
  const view = useView();
  const group = view.group === "process" ? "function" : view.group;
  const order = view.sort === "total" ? "total" : "self";
  const query = useApi("fleet/top", { ...range, group, order, limit: MAX_ROWS });
  const monthly = useMonthly(query.data?.cost_unit);
  return (
    <section className="card" aria-label="Costliest code">
      <header className="card-head">
        <h2>Costliest code</h2>
        <span className="spacer" />
        <Segments
          label="Group by"
          value={group}
          options={[
            ["function", "Functions"],
            ["package", "Packages"],
            ["module", "Modules"],
          ]}
          onChange={(group) => navigate({ group })}
        />
        <Segments
          label="Rank by"
          value={order}
          options={[
            ["self", "Self"],
            ["total", "Total"],
          ]}
          onChange={(sort) => navigate({ sort })}
        />
        <CsvLink route="fleet/top" params={{ ...range, group, order, limit: MAX_CSV_ROWS }} title="Costliest code" />
      </header>
      <Loaded query={query}>
        {({ functions, cost, cost_unit }) =>
          functions.length === 0 ? (
            <p className="notice muted">No CPU time in this range. Widen it to find some.</p>
          ) : (
            <table className="table dense costliest" aria-label="Costliest code">
              <thead>
                <tr>
                  <th>{HEADINGS[group]}</th>
                  <th className="number">{order === "total" ? "Total" : "Self"}</th>
                  {monthly && <th className="number money">A month</th>}
                  <th>Mostly in</th>
                </tr>
              </thead>
              <tbody>
                {functions.map((row, index) => {
                  const service = row.services[0]?.name ?? "";
                  const rowCost = order === "total" ? row.total_cost : row.self_cost;
                  const to = pageOf(view, "explore", {
                    service,
                    ...range,
                    group,
                    ...inspecting(row),
                  });
                  return (
                    <tr key={index}>
                      <td>
                        <Link className="row-link" to={to}>
                          <FunctionName frame={row} />
                        </Link>
                      </td>
                      <td className="number">
                        {formatCost(rowCost, cost_unit)}
                        <span className="muted share">{formatShare(rowCost, cost)}</span>
                      </td>
                      {monthly && <td className="number">{monthly(rowCost)}</td>}
                      <td className="ellipsis">
                        {service}
                        {row.service_count > 1 && <span className="muted"> and {row.service_count - 1} more</span>}
                      </td>
                    </tr>
                  );
                })}
              </tbody>
            </table>
          )
        }
      </Loaded>
    </section>
  );
}
