import { useApi } from "../../api/useApi";
import { LiveToggle } from "../../components/LiveToggle";
import { RangePicker } from "../../components/RangePicker";
import { SelectionBar } from "../../components/SelectionBar";
import { Loaded } from "../../components/states";
import { isChosen } from "../../flame/ProfileGraph";
import { navigate, useView } from "../../view/navigation";
import { type Catalog, spanSelectionOf } from "../../view/selection";
import { EmptySelection } from "../explore/EmptySelection";
import { AnnotationPanel } from "./AnnotationPanel";
import { DrillDown, functionsIn, listedModule } from "./DrillDown";

/** Enough that the modules' sums are all but exact. */
const MAX_FUNCTIONS = 3000;
/** A search looks through more. */
const MAX_SEARCHED = 100_000;

/** From a service to a process, a module and a function, and then to its lines and instructions. */
export function CodePage({ catalog }: { catalog: Catalog }) {
  const view = useView();
  const selection = spanSelectionOf(view, catalog);
  const limit = view.search === "" ? MAX_FUNCTIONS : MAX_SEARCHED;
  const query = useApi("top", { ...selection, focus: view.process.replaceAll(";", ":"), limit });
  return (
    <div className="page filling">
      <h1 className="visually-hidden">Code of {selection.service}</h1>
      <SelectionBar catalog={catalog} selection={selection}>
        <RangePicker label="Time range" range={selection} onChange={(range) => navigate(range)} />
        <LiveToggle />
      </SelectionBar>
      <section className="card stacks" aria-label="Code">
        <Loaded query={query}>
          {(top) => {
            if (top.total.weight === 0) return <EmptySelection catalog={catalog} selection={selection} summary={top} />;
            const shown = view.function
              ? (top.functions.find((row) => isChosen(row, view)) ?? { name: view.function, module: view.module })
              : functionsIn(top, listedModule(view))[0];
            return (
              <div className="panes code-panes">
                <DrillDown selection={selection} top={top} shown={shown} />
                {shown ? (
                  <AnnotationPanel selection={selection} name={shown.name} module={shown.module} />
                ) : (
                  <p className="pane notice muted">No stack of this process ends in this module.</p>
                )}
              </div>
            );
          }}
        </Loaded>
      </section>
    </div>
  );
}
