import type { Answer, TopFunction } from "../../api/types";
import { useApi } from "../../api/useApi";
import { Link, Select } from "../../components/controls";
import { FunctionName } from "../../components/FunctionName";
import { Icon } from "../../components/Icon";
import { moveBetweenRows } from "../../components/rowKeys";
import { searchPattern } from "../../flame/search";
import { formatShare } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import type { Selection } from "../../view/selection";
import type { View } from "../../view/view";

const MAX_ROWS = 100;
const NO_FUNCTION = { function: "", module: "", build_id: "", at: "" };

/** The module that the list is kept to. With a function, `module` is only that function's. */
export function listedModule(view: View): string {
  return view.in_module || (view.function === "" ? view.module : "");
}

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
  const in_module = listedModule(view);
  const pattern = searchPattern(view.search, top.functions);
  // A function with no weight of its own still has lines that call others.
  const found = pattern
    ? top.functions.filter(({ name, module }) => pattern.test(name) && (in_module === "" || module === in_module))
    : functionsIn(top, in_module);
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
        onChange={(process) => navigate({ process, in_module: "", ...NO_FUNCTION })}
      />
      <Select
        label="Module"
        value={in_module}
        options={[["", "All"], ...[...modules].sort((a, b) => b[1] - a[1]).map(option)]}
        onChange={(in_module) => navigate({ in_module, ...NO_FUNCTION })}
      />
      <div className="search" role="search">
        <Icon name="search" />
        <input
          aria-label="Search functions"
          placeholder="Search: text or regex"
          spellCheck={false}
          autoComplete="off"
          value={view.search}
          onChange={(event) => navigate({ search: event.target.value }, { replace: view.search !== "" })}
        />
        <kbd>/</kbd>
      </div>
      <div className="listing">
        <table className="table dense" aria-label="Functions">
          <thead>
            <tr>
              <th>Function</th>
              <th className="number">Self</th>
            </tr>
          </thead>
          <tbody onKeyDown={moveBetweenRows}>
            {found.slice(0, MAX_ROWS).map((row, index) => (
              <tr key={index} className={row.name === shown?.name && row.module === shown.module ? "current" : ""}>
                <td>
                  <Link
                    className="row-link"
                    to={{ ...NO_FUNCTION, function: row.name, module: row.module, in_module }}
                    tabIndex={index ? -1 : 0}
                  >
                    <FunctionName frame={row} />
                  </Link>
                </td>
                <td className="number">{formatShare(row.self, top.total.weight)}</td>
              </tr>
            ))}
            {(found.length === 0 || found.length > MAX_ROWS) && (
              <tr>
                <td colSpan={2} className="muted">
                  {found.length === 0
                    ? "No function here matches."
                    : `The costliest ${MAX_ROWS}. Search to find the others.`}
                </td>
              </tr>
            )}
          </tbody>
        </table>
      </div>
    </div>
  );
}
