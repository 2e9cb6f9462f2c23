import { refresh } from "../api/useCatalog";
import { useFailure } from "../api/useFailure";
import { formatInstant } from "../format/time";
import { isPast } from "../view/changes";
import { navigate, useView } from "../view/navigation";
import { useSnapshot } from "../view/snapshot";
import { IconButton } from "./controls";

export function LiveToggle() {
  const view = useView();
  const now = useSnapshot()?.now ?? 0;
  const isFailing = useFailure() !== undefined && view.live;
  const hasEnded = isPast(view, now);
  // Elsewhere Live moves the range to the present, but a comparison would become another.
  const isPointless = hasEnded && view.view === "compare";
  return (
    <>
      <IconButton
        icon="refresh"
        label="Refresh"
        title={`Refresh. This is the data as of ${formatInstant(now)}`}
        className="button square"
        onClick={() => void refresh()}
      />
      <button
        type="button"
        className={`button live ${isFailing ? "failing" : ""}`}
        aria-pressed={view.live}
        disabled={isPointless}
        title={isPointless ? "Both sides have ended" : "Refresh every few seconds"}
        onClick={() => navigate({ live: !view.live, ...(hasEnded && !view.live && { from: "", to: "" }) })}
      >
        <span className="dot" />
        {isFailing ? "Live, failing" : "Live"}
      </button>
    </>
  );
}
