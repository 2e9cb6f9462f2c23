import type { Answer, TopFunction } from "../../api/types";
import { useApi } from "../../api/useApi";
import { Link, Select } from "../../components/controls";
import { FunctionName } from "../../components/FunctionName";
import { moveBetweenRows } from "../../components/rowKeys";
import { formatShare } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import type { Selection } from "../../view/selection";

const MAX_ROWS = 100;
const NO_FUNCTION = { function: "", build_id: "", at: "" };

/** Those with weight of their own, heaviest first. */
export function functionsIn(top: Answer<"top">, module: string): TopFunction[] {
  return top.functions.filter((row) => row.self > 0 && (module === "" || row.module === module));
}

interface Props {
  selection: Selection;
  top: Answer<"top">;
  shown: { name: string; module: string } | undefined;
}

export function DrillDown({ selection, top, shown }: Props) {
  const view = useView();
  const processes = useApi("top", { ...selection, group: "process", limit: MAX_ROWS }).data?.functions ?? [];
  const modules = new Map<string, number>();
  for (const { module, self } of functionsIn(top, "")) modules.set(module, (modules.get(module) ?? 0) + self);
  modules.delete("");
  const option = ([name, weight]: readonly [string, number]) =>
    [name, `${name} · ${formatShare(weight, top.total.weight)}`] as const;
  return (
    <div className="pane drill-down">
      <Select
        label="Process"
        value={view.process}
        options={[
          ["", "All"],
          ...processes.filter(({ kind }) => kind === "thread").map(({ name, total }) => option([name, total])),
        ]}
        onChange={(process) => navigate({ process, module: "", ...NO_FUNCTION })}
      />
      <Select
        label="Module"
        value={view.module}
        options={[["", "All"], ...[...modules].sort((a, b) => b[1] - a[1]).map(option)]}
        onChange={(module) => navigate({ module, ...NO_FUNCTION })}
      />
      <div className="listing">
        <table className="table dense" aria-label="Functions">
          <thead>
            <tr>
              <th>Function</th>
              <th className="number">Self</th>
            </tr>
          </thead>
          <tbody onKeyDown={moveBetweenRows}>
            {functionsIn(top, view.module)
              .slice(0, MAX_ROWS)
              .map((row, index) => (
                <tr key={index} className={row.name === shown?.name ? "current" : ""}>
                  <td>
                    <Link className="row-link" to={{ ...NO_FUNCTION, function: row.name }} tabIndex={index ? -1 : 0}>
                      <FunctionName frame={row} />
                    </Link>
                  </td>
                  <td className="number">{formatShare(row.self, top.total.weight)}</td>
                </tr>
              ))}
          </tbody>
        </table>
      </div>
    </div>
  );
}
