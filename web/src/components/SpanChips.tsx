import { navigate } from "../view/navigation";
import type { Selection } from "../view/selection";
import { IconButton } from "./controls";

/** The span and the trace to which a selection is narrowed. */
export function SpanChips({ selection }: { selection: Selection }) {
  return (["trace", "span"] as const).map(
    (kind) =>
      selection[kind] && (
        <span key={kind} className="chip">
          <span className="ellipsis">
            {kind} {selection[kind]}
          </span>
          <IconButton
            icon="close"
            label={`Remove the ${kind}`}
            className="chip-remove"
            onClick={() => navigate({ [kind]: "" })}
          />
        </span>
      ),
  );
}
