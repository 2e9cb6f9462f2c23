import { useApi } from "../../api/useApi";
import { sum } from "../../charts/steps";
import { Checkbox, Link } from "../../components/controls";
import { formatNumber } from "../../format/quantity";
import { parseMatchers, withLabel, withoutLabel } from "../../view/matchers";
import { navigate, useView } from "../../view/navigation";
import type { Selection } from "../../view/selection";
import { UNFOCUSED } from "../../view/view";
import { IDLE, STATE } from "../../view/wall";

const MEANINGS: Record<string, string> = {
  running: "On a CPU",
  runnable: "Waiting for a CPU, or throttled by its cgroup",
  disk: "Waiting for a disk",
  lock: "Waiting for a lock, or for another thread",
  network: "Waiting for a socket or a pipe",
  sleep: "Sleeping for a set time",
  idle: "Waiting for work, as a pool's threads and event loops do",
};
const MOST_STATES = 16;

/** How many threads were in each state, idle ones included, whichever of them the page shows. */
export function ThreadStates({ selection }: { selection: Selection }) {
  const view = useView();
  const ofAll = withoutLabel(view.match, STATE);
  const timeline = useApi("timeline", { ...selection, match: ofAll, by: STATE, limit: MOST_STATES }).data;
  const perWeight = timeline?.rate?.per_weight ?? 0;
  const states = (timeline?.series ?? []).flatMap(({ value, weights }) =>
    value ? [{ state: value, threads: sum(weights) * perWeight }] : [],
  );
  // An SDK's wall profiles have no states.
  if (states.length === 0) return null;
  const chosen = parseMatchers(view.match)?.find(({ name, operator }) => name === STATE && operator === "=")?.value;
  return (
    <section className="thread-states" aria-label="Thread states">
      <span className="muted">{formatNumber(sum(states.map(({ threads }) => threads)))} threads on average</span>
      {states.map(({ state, threads }) => (
        <Link
          key={state}
          className="button small"
          aria-current={state === chosen}
          title={MEANINGS[state]}
          to={{ match: state === chosen ? ofAll : withLabel(view.match, STATE, state), ...UNFOCUSED }}
        >
          {state} <strong>{formatNumber(threads)}</strong>
        </Link>
      ))}
      {chosen === undefined && states.some(({ state }) => state === IDLE) && (
        <Checkbox label="Show idle threads" checked={view.idle} onChange={(idle) => navigate({ idle })} />
      )}
    </section>
  );
}
