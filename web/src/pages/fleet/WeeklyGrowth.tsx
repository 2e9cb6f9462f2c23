import { useState } from "react";

import type { Answer } from "../../api/types";
import { useApi } from "../../api/useApi";
import { Link, Segments } from "../../components/controls";
import { FunctionName } from "../../components/FunctionName";
import { Loaded } from "../../components/states";
import { formatCostChange } from "../../format/cost";
import { formatChange } from "../../format/quantity";
import { DEFAULT_VIEW, type View } from "../../view/view";

const MAX_ROWS = 8;
const DAY_SECONDS = 86400;

type Grown = Answer<"fleet/growth">["services"][number];

/** Yesterday against the same day a week before, whatever the page's range. */
export function WeeklyGrowth() {
  const [type, setType] = useState("cpu");
  const query = useApi("fleet/growth", { type, limit: MAX_ROWS });
  return (
    <section className="card" aria-label="Growth">
      <header className="card-head">
        <h2>What grew most since last week</h2>
        <span className="muted">The last whole day against a week before, traffic included</span>
        <span className="spacer" />
        <Segments
          label="Growth of"
          value={type}
          options={[
            ["cpu", "CPU"],
            ["inuse_space", "Heap"],
          ]}
          onChange={setType}
        />
      </header>
      <Loaded query={query}>{(growth) => <GrowthTables growth={growth} />}</Loaded>
    </section>
  );
}

function GrowthTables({ growth }: { growth: Answer<"fleet/growth"> }) {
  const { type, functions, services, service_count, cost_unit } = growth;
  if (functions.length === 0) {
    return <p className="notice muted">{service_count > 0 ? "Nothing grew." : "No service has both days yet."}</p>;
  }
  return (
    <div className="fleet-lower">
      <table className="table dense costliest" aria-label="Functions that grew">
        <thead>
          <tr>
            <th>Function</th>
            <th className="number">Self</th>
            <th>Mostly in</th>
          </tr>
        </thead>
        <tbody>
          {functions.map((row) => (
            <tr key={row.name}>
              <td>
                <Link className="row-link" to={{ ...comparisonOf(row.mostly_in, type), search: row.name }}>
                  <FunctionName frame={row} />
                </Link>
              </td>
              <Change {...row} unit={cost_unit} />
              <td className="ellipsis">{row.mostly_in.name}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <table className="table dense costliest" aria-label="Growth by service">
        <thead>
          <tr>
            <th>Service</th>
            <th className="number">In all</th>
          </tr>
        </thead>
        <tbody>
          {services.map((row) => (
            <tr key={row.name}>
              <td>
                <Link className="row-link ellipsis" to={comparisonOf(row, type)}>
                  {row.name}
                </Link>
              </td>
              <Change {...row} unit={cost_unit} />
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Change({ before, after, unit }: { before: number; after: number; unit: string }) {
  return (
    <td className="number">
      {formatCostChange(after - before, unit)}
      <span className="muted share">{before > 0 ? formatChange(after / before - 1) : "new"}</span>
    </td>
  );
}

function comparisonOf({ name, day }: Grown, type: string): View {
  const at = (days: number) => String(day + days * DAY_SECONDS);
  const sides = { base_from: at(-7), base_to: at(-6), target_from: at(0), target_to: at(1) };
  return { ...DEFAULT_VIEW, view: "compare", service: name, type, scale: "absolute", ...sides };
}
