import { useMutation } from "@tanstack/react-query";
import { useState } from "react";

import { startCapture } from "../../api/client";
import { Select } from "../../components/controls";
import { navigate } from "../../view/navigation";
import { WALL } from "../../view/wall";

const EVENTS = ["page-faults", "context-switches", "cpu-migrations", "instructions", "cache-misses", "branch-misses"];

const figuresOf = (event: string) => [
  // A sample of wall time looks at every thread.
  { name: "frequency", label: "Samples a second", initial: event === WALL ? 99 : 999, max: 100_000 },
  { name: "seconds", label: "Seconds", initial: 30, max: 3600 },
  { name: "max_hosts", label: "Hosts, at most", initial: 10, max: 200 },
];

export function CaptureForm({ service, match }: { service: string; match: string }) {
  const [event, setEvent] = useState("auto");
  const start = useMutation({
    mutationFn: startCapture,
    networkMode: "always",
    onSuccess: ({ id }) => navigate({ service, capture: id }),
  });
  return (
    <form
      className="form capture-form"
      aria-label="New capture"
      onSubmit={(submission) => {
        submission.preventDefault();
        const form = new FormData(submission.currentTarget);
        const figures = Object.fromEntries(figuresOf(event).map(({ name }) => [name, Number(form.get(name))]));
        start.mutate({ service, match, event, ...figures });
      }}
    >
      <Select
        label="Event"
        value={event}
        options={[["auto", "CPU time"], [WALL, "Wall time"], ...EVENTS.map((name) => [name, name] as const)]}
        onChange={setEvent}
      />
      {figuresOf(event).map(({ name, label, initial, max }) => (
        <label key={name}>
          {label}
          <input key={initial} name={name} type="number" required min={1} max={max} defaultValue={initial} />
        </label>
      ))}
      {/* The first click of a double click may be answered before the second comes. */}
      <button
        className="button primary"
        disabled={start.isPending}
        onClick={(click) => click.detail > 1 && click.preventDefault()}
      >
        Start capture
      </button>
      {start.error && (
        <p className="warning" role="alert">
          {start.error.message}
        </p>
      )}
    </form>
  );
}
