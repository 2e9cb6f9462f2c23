import { LiveToggle } from "../../components/controls";
import { RangePicker } from "../../components/RangePicker";
import { SelectionBar } from "../../components/SelectionBar";
import { navigate, useView } from "../../view/navigation";
import { type Catalog, selectionOf } from "../../view/selection";
import { StacksPanel } from "./StacksPanel";
import { TimelinePanel } from "./TimelinePanel";

export function ExplorePage({ catalog }: { catalog: Catalog }) {
  const view = useView();
  const selection = selectionOf(view, catalog);
  return (
    <div className="page filling">
      <h1 className="visually-hidden">Explore {selection.service}</h1>
      <SelectionBar catalog={catalog} selection={selection}>
        <RangePicker label="Time range" range={selection} onChange={(range) => navigate(range)} />
        <LiveToggle whenStarted={view.to === "" || view.to === "now" ? {} : { from: "", to: "" }} />
      </SelectionBar>
      <TimelinePanel selection={selection} />
      <StacksPanel catalog={catalog} selection={selection} />
    </div>
  );
}
