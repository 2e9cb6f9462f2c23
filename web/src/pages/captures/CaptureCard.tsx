import { useMutation } from "@tanstack/react-query";

import { deleteCapture } from "../../api/client";
import type { Capture } from "../../api/types";
import { queryClient, useApi } from "../../api/useApi";
import { allows, useGrant } from "../../api/useGrant";
import { Link } from "../../components/controls";
import { Icon, type IconName } from "../../components/Icon";
import { Popover } from "../../components/Popover";
import { formatCount, formatNumber } from "../../format/quantity";
import { formatDay, formatDuration, formatInstant } from "../../format/time";
import { navigate, useView } from "../../view/navigation";
import { rangeOf } from "../../view/range";
import { pageOf } from "../../view/view";

type State = Capture["state"] | Capture["hosts"][number]["state"];

const STATES: Record<State, readonly [text: string, icon: IconName, tone: string]> = {
  waiting: ["Waiting", "clock", ""],
  running: ["Running", "clock", ""],
  done: ["Done", "check", "improved"],
  partial: ["Partly done", "alert", "regressed"],
  failed: ["Failed", "alert", "regressed"],
  refused: ["Refused", "close", "regressed"],
  unanswered: ["No answer", "question", "regressed"],
};

export function isUnderWay({ state }: { state: State }): boolean {
  return state === "waiting" || state === "running";
}

/** Alone on the page, it lists its hosts too. */
export function CaptureCard({ capture, isAlone }: { capture: Capture; isAlone: boolean }) {
  const view = useView();
  const { id, event, hosts, samples, result } = capture;
  const grant = useGrant();
  // A host reports its samples only at the end, but delivers them as it goes.
  const delivered = useApi(
    "top",
    { service: result.service, type: result.type, ...rangeOf(result), limit: 1 },
    {
      enabled: samples === 0 && capture.state !== "waiting",
      isUnderWay: ({ total }) => isUnderWay(capture) && total.weight === 0,
    },
  );
  const hasStacks = samples > 0 || (delivered.data?.total.weight ?? 0) > 0;
  const [frequency, length] = [granted(capture, "frequency", formatHertz), granted(capture, "seconds", formatDuration)];
  const title = `${event === "auto" ? "CPU time" : event} at ${frequency} Hz for ${length}`;
  const facts = [formatInstant(capture.created_at), formatCount(new Set(hosts.map(({ host }) => host)).size, "host")];
  return (
    <section className="card capture" aria-label={`Capture ${id}`}>
      <header className={`card-head ${isAlone ? "" : "plain"}`}>
        <StateBadge state={capture.state} />
        <h2 className="nowrap">{isAlone ? title : <Link to={{ capture: id }}>{title}</Link>}</h2>
        <span className="muted ellipsis">
          {[...facts, ...(samples > 0 ? [formatCount(samples, "sample")] : [])].join(" · ")}
        </span>
        <span className="spacer" />
        {isUnderWay(capture) && <progress aria-label="Progress" value={capture.progress} />}
        {hasStacks && (
          <Link
            className={`button ${samples > 0 && isAlone ? "primary" : ""}`}
            to={pageOf(view, "explore", {
              service: result.service,
              type: result.type,
              match: "",
              live: isUnderWay(capture),
              ...rangeOf(result),
            })}
          >
            Flame graph
          </Link>
        )}
        {allows(grant, "admin", capture.service) && <DeleteButton capture={capture} />}
      </header>
      {isAlone && <HostTable hosts={hosts} />}
    </section>
  );
}

/** What the hosts' limits left of the order, from the least to the most. */
function granted(capture: Capture, figure: "frequency" | "seconds", format: (value: number) => string): string {
  const reported = capture.hosts.flatMap((host) => host[figure] ?? []);
  const values = reported.length > 0 ? reported : [capture[figure]];
  return [...new Set([Math.min(...values), Math.max(...values)].map(format))].join(" to ");
}

function formatHertz(hertz: number): string {
  return hertz.toLocaleString("en-US");
}

function HostTable({ hosts }: Pick<Capture, "hosts">) {
  return (
    <table className="table capture-hosts" aria-label="Hosts">
      <thead>
        <tr>
          <th>Host</th>
          <th>State</th>
          <th className="number">Samples</th>
          <th>Note</th>
        </tr>
      </thead>
      <tbody>
        {hosts.map(({ host, state, samples, message }, index) => (
          <tr key={index}>
            <td className="ellipsis">{host}</td>
            <td>
              <StateBadge state={state} />
            </td>
            <td className="number">{samples > 0 || state === "done" ? formatNumber(samples) : ""}</td>
            <td className="muted">{message}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

function StateBadge({ state }: { state: State }) {
  const [text, icon, tone] = STATES[state];
  return (
    <span className={`badge ${tone}`}>
      <Icon name={icon} />
      {text}
    </span>
  );
}

function DeleteButton({ capture }: { capture: Capture }) {
  const deletion = useMutation({
    mutationFn: deleteCapture,
    networkMode: "always",
    async onSuccess() {
      navigate({ service: capture.service, capture: "" }, { replace: true });
      await queryClient.invalidateQueries({ queryKey: ["captures"] });
    },
  });
  return (
    <Popover label="Delete this capture" className="button quiet" button="Delete">
      {() => (
        <div className="form prose">
          <p className="muted">Left alone, it is kept until {formatDay(capture.expires_at)}.</p>
          <button type="button" className="button" onClick={() => deletion.mutate(capture.id)}>
            {isUnderWay(capture) ? "Stop it, and delete its profiles" : "Delete it and its profiles"}
          </button>
          {deletion.error && (
            <p className="warning" role="alert">
              {deletion.error.message}
            </p>
          )}
        </div>
      )}
    </Popover>
  );
}
