import { useState } from "react";

import { Select } from "../../components/controls";
import { Icon } from "../../components/Icon";
import { Popover } from "../../components/Popover";
import { navigate, useView } from "../../view/navigation";
import type { View } from "../../view/view";
import { SIDE_TITLES, SIDES } from "./sides";

const LOADS = [
  ["estimate", "Unknown"],
  ["equal", "Each instance had the same work a second"],
  ["runs", "Each value of the label run did the same work"],
] as const;

/** What the reader knows about traffic, which profiles alone cannot tell from a slowdown of everything. */
export function LoadOptions({ fixedSides }: { fixedSides: Partial<View> }) {
  const view = useView();
  const isCounted = view.base_requests !== "" || view.target_requests !== "";
  const state = isCounted ? "counted" : { estimate: "estimated", equal: "equal", runs: "per run" }[view.load];
  return (
    <Popover
      label="Traffic"
      className={`button ${state === "estimated" ? "" : "in-use"}`}
      button={
        <>
          Traffic: {state}
          <Icon name="down" />
        </>
      }
    >
      {(close) => <LoadForm fixedSides={fixedSides} onDone={close} />}
    </Popover>
  );
}

function LoadForm({ fixedSides, onDone }: { fixedSides: Partial<View>; onDone: () => void }) {
  const view = useView();
  const [lacksCount, setLacksCount] = useState(false);
  return (
    <form
      className="form prose"
      onSubmit={(event) => {
        event.preventDefault();
        const form = new FormData(event.currentTarget);
        const [base_requests, target_requests] = SIDES.map((name) => form.get(name) as string);
        if (!base_requests !== !target_requests) {
          setLacksCount(true);
          return;
        }
        // Counts are of the ranges that are shown, so those must not move afterwards.
        navigate({ ...(base_requests && { ...fixedSides, load: "estimate" }), base_requests, target_requests });
        onDone();
      }}
    >
      <p className="muted">
        A change that all functions share is taken to be traffic. If you know the load, the total is judged.
      </p>
      <Select
        label="Load"
        value={view.load}
        options={LOADS}
        onChange={(load) => navigate({ load, base_requests: "", target_requests: "" })}
      />
      {SIDES.map((name) => (
        <label key={name}>
          Requests served by the {SIDE_TITLES[name].toLowerCase()} in its range
          <input
            key={view[`${name}_requests`]}
            name={name}
            type="number"
            min={1}
            defaultValue={view[`${name}_requests`]}
          />
        </label>
      ))}
      {lacksCount && (
        <p className="warning" role="alert">
          Give both counts, or neither.
        </p>
      )}
      <button className="button primary">Apply</button>
    </form>
  );
}
