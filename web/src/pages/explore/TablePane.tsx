import { Segments } from "../../components/controls";
import { navigate, useView } from "../../view/navigation";
import type { Selection } from "../../view/selection";
import { FunctionTable } from "./FunctionTable";
import { LabelTable } from "./LabelTable";
import { SpanTable } from "./SpanTable";

/** What costs most: functions, the values of a label, or spans. */
export function TablePane({ selection }: { selection: Selection }) {
  const view = useView();
  // The server follows a function through labels and spans, but not a module or a process.
  const inspected = view.group === "function" ? { function: view.function, module: view.module } : {};
  const params = { ...selection, ...inspected };
  const tabs = (
    <Segments
      label="What to rank"
      value={view.table}
      options={[
        ["functions", "Functions"],
        ["labels", "Labels"],
        ["spans", "Spans"],
      ]}
      onChange={(table) => navigate({ table })}
    />
  );
  return (
    <div className="pane table-pane">
      {view.table === "labels" && <LabelTable selection={selection} params={params} tabs={tabs} />}
      {view.table === "spans" && <SpanTable params={params} tabs={tabs} />}
      {view.table === "functions" && (
        <>
          <div className="pane-head">{tabs}</div>
          <FunctionTable selection={selection} />
        </>
      )}
    </div>
  );
}
