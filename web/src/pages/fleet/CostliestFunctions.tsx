import { useApi } from "../../api/useApi";
import { Link, Segments } from "../../components/controls";
import { FunctionName } from "../../components/FunctionName";
import { Loaded } from "../../components/states";
import { inspecting } from "../../flame/ProfileGraph";
import { formatCost } from "../../format/cost";
import { formatShare } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import type { TimeRange } from "../../view/range";
import { pageOf } from "../../view/view";

const MAX_ROWS = 15;

export function CostliestFunctions({ range }: { range: TimeRange }) {
  const view = useView();
  const group = view.group === "module" ? "module" : "function";
  const query = useApi("fleet/top", { ...range, group, limit: MAX_ROWS });
  return (
    <section className="card" aria-label="Costliest code">
      <header className="card-head">
        <h2>Costliest code, over all services</h2>
        <span className="spacer" />
        <Segments
          label="Group by"
          value={group}
          options={[
            ["function", "Functions"],
            ["module", "Modules"],
          ]}
          onChange={(group) => navigate({ group })}
        />
      </header>
      <Loaded query={query}>
        {({ functions, cost, cost_unit }) =>
          functions.length === 0 ? (
            <p className="notice muted">No CPU time in this range. Widen it to find some.</p>
          ) : (
            <table className="table dense costliest" aria-label="Costliest code">
              <thead>
                <tr>
                  <th>{group === "module" ? "Module" : "Function"}</th>
                  <th className="number">Self</th>
                  <th>Mostly in</th>
                </tr>
              </thead>
              <tbody>
                {functions.map((row, index) => {
                  const service = row.services[0]?.name ?? "";
                  const to = pageOf(view, "explore", {
                    service,
                    from: view.from,
                    to: view.to,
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
                        {formatCost(row.self_cost, cost_unit)}
                        <span className="muted share">{formatShare(row.self_cost, cost)}</span>
                      </td>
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
