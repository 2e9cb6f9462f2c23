import { Link } from "../../components/controls";
import { LiveToggle } from "../../components/LiveToggle";
import { RangePicker } from "../../components/RangePicker";
import { SelectionBar } from "../../components/SelectionBar";
import { navigate, useView } from "../../view/navigation";
import { type Catalog, spanSelectionOf } from "../../view/selection";
import { changeOfType, WALL } from "../../view/wall";
import { StacksPanel } from "./StacksPanel";
import { ThreadStates } from "./ThreadStates";
import { TimelinePanel } from "./TimelinePanel";

export function ExplorePage({ catalog }: { catalog: Catalog }) {
  const view = useView();
  const selection = spanSelectionOf(view, catalog);
  const types = catalog.services.find(({ name }) => name === selection.service)?.types ?? [];
  return (
    <div className="page filling">
      <h1 className="visually-hidden">Explore {selection.service}</h1>
      <SelectionBar catalog={catalog} selection={selection}>
        {selection.type === "cpu" && types.some(({ name }) => name === WALL) && (
          <Link className="button" to={changeOfType(view, selection.type, WALL)}>
            Where threads wait
          </Link>
        )}
        <RangePicker label="Time range" range={selection} onChange={(range) => navigate(range)} />
        <LiveToggle />
      </SelectionBar>
      {selection.type === WALL && <ThreadStates selection={selection} />}
      <TimelinePanel selection={selection} />
      <StacksPanel catalog={catalog} selection={selection} />
    </div>
  );
}
