import { useState } from "react";

import type { Collector } from "../../api/types";
import { CollectorCommand } from "../../components/CollectorCommand";
import { formatCount } from "../../format/quantity";
import { formatAgo, formatDuration, formatInstant } from "../../format/time";

const FIRST_ROWS = 8;
/** Many windows of the usual ten seconds, so that one slow upload raises no alarm. */
const SILENT_AFTER_SECONDS = 180;

export function troublesOf({ troubles, last_heard, facts }: Collector, now: number): string[] {
  if (facts.stopped || now - last_heard < SILENT_AFTER_SECONDS) return troubles;
  return [`Silent for ${formatDuration(now - last_heard)}. Check that it runs and can reach this server.`, ...troubles];
}

export function countHosts(collectors: readonly Collector[]): number {
  return new Set(collectors.map(({ host }) => host)).size;
}

function summaryOf({ service, target, event, frequency, version, spool_windows }: Collector["facts"]): string {
  const waiting = Number(spool_windows);
  const parts = [
    service,
    target,
    event && (frequency ? `${event} at ${frequency} Hz` : event),
    version && `version ${version}`,
    waiting > 1 && `${formatCount(waiting, "window")} in the spool`,
  ];
  return parts.filter(Boolean).join(" · ");
}

/** Those in trouble come first. */
export function CollectorList({ collectors, now }: { collectors: readonly Collector[]; now: number }) {
  const [showsAll, setShowsAll] = useState(false);
  if (collectors.length === 0) {
    return (
      <div className="notice">
        <p className="muted">No collector has reported. To profile all of a host, run this on it:</p>
        <CollectorCommand />
      </div>
    );
  }
  const rows = collectors
    .map((collector) => ({ ...collector, troubles: troublesOf(collector, now) }))
    .sort((a, b) => Math.sign(b.troubles.length) - Math.sign(a.troubles.length));
  return (
    <>
      <ul className="collectors">
        {rows.slice(0, showsAll ? undefined : FIRST_ROWS).map(({ host, last_heard, facts, troubles }, index) => (
          <li key={index} className={troubles.length > 0 ? "troubled" : ""}>
            <div className="row">
              <span className="dot" />
              <strong className="ellipsis">{host}</strong>
              <span className="spacer" />
              <span className="muted nowrap" title={formatInstant(last_heard)}>
                {formatAgo(last_heard, now)}
              </span>
            </div>
            <p
              className="muted ellipsis"
              title={Object.entries(facts)
                .map(([name, value]) => `${name}: ${value}`)
                .join("\n")}
            >
              {summaryOf(facts)}
            </p>
            {facts.stopped && <p className="muted">Stopped: {facts.stopped}.</p>}
            {troubles.map((trouble) => (
              <p key={trouble} className="warning">
                {trouble}
              </p>
            ))}
          </li>
        ))}
      </ul>
      {!showsAll && rows.length > FIRST_ROWS && (
        <button type="button" className="show-all" onClick={() => setShowsAll(true)}>
          Show all {rows.length} collectors
        </button>
      )}
    </>
  );
}
