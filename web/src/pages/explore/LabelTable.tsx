import type { ReactNode } from "react";

import type { Answer, Params } from "../../api/types";
import { useApi } from "../../api/useApi";
import { useMonthly } from "../../api/useMonthly";
import { Link, Select } from "../../components/controls";
import { CsvLink, MAX_CSV_ROWS } from "../../components/CsvLink";
import { moveBetweenRows } from "../../components/rowKeys";
import { Loaded } from "../../components/states";
import { shortName } from "../../flame/labels";
import { formatCost } from "../../format/cost";
import { withLabel } from "../../view/matchers";
import { navigate, useView } from "../../view/navigation";
import type { Selection } from "../../view/selection";
import { WeightCell } from "./WeightCell";

interface Props {
  selection: Selection;
  params: Omit<Params<"top/labels">, "by">;
  tabs: ReactNode;
}

/** The heaviest values of the label by which the timeline is split. */
export function LabelTable({ selection, params, tabs }: Props) {
  const view = useView();
  const labels = useApi("labels", selection).data?.labels;
  const varied = labels?.filter(({ values }) => values.length > 1);
  const by = view.by || (varied?.find(({ instance }) => !instance) ?? varied?.[0] ?? labels?.[0])?.name;
  const query = useApi("top/labels", { ...params, by: by ?? "" }, { enabled: by !== undefined });
  return (
    <>
      <div className="pane-head">
        {tabs}
        <span className="spacer" />
        {by !== undefined && (
          <Select
            label="Label"
            value={by}
            options={labels?.map(({ name }) => [name, name] as const) ?? []}
            onChange={(by) => navigate({ by })}
          />
        )}
        {by !== undefined && (
          <CsvLink route="top/labels" params={{ ...params, by, limit: MAX_CSV_ROWS }} title={`Values of ${by}`} />
        )}
      </div>
      <div className="pane scrolling">
        {by === undefined && labels ? (
          <p className="notice muted">These profiles have no labels.</p>
        ) : (
          <Loaded query={query}>{(top) => <Values top={top} inspected={params.function ?? ""} />}</Loaded>
        )}
      </div>
    </>
  );
}

function Values({ top, inspected }: { top: Answer<"top/labels">; inspected: string }) {
  const { match } = useView();
  const { label, values, other_weight, rate, total } = top;
  const monthly = useMonthly(rate?.unit);
  const figures = (weight: number) => (
    <>
      <WeightCell weight={weight} heaviest={values[0]?.weight ?? 0} whole={total.weight} summary={top} />
      {rate && <td className="number">{formatCost(weight * rate.per_weight, rate.unit)}</td>}
      {rate && monthly && <td className="number">{monthly(weight * rate.per_weight)}</td>}
    </>
  );
  return (
    <table className="table dense" aria-label="Values of a label">
      <thead>
        <tr>
          <th className="ellipsis">{inspected === "" ? label : `${label}, in ${shortName(inspected)}`}</th>
          <th className="number weight">Total</th>
          {rate && <th className="number weight">Mean</th>}
          {monthly && <th className="number money">A month</th>}
        </tr>
      </thead>
      <tbody onKeyDown={moveBetweenRows}>
        {values.map(({ value, weight }, index) => (
          <tr key={value ?? ""}>
            <td className="ellipsis" title={value ?? ""}>
              <Link className="row-link" to={{ match: withLabel(match, label, value ?? "") }} tabIndex={index ? -1 : 0}>
                {value ?? <span className="muted">No {label}</span>}
              </Link>
            </td>
            {figures(weight)}
          </tr>
        ))}
        {other_weight > 0 && (
          <tr>
            <td className="muted">All others</td>
            {figures(other_weight)}
          </tr>
        )}
      </tbody>
    </table>
  );
}
