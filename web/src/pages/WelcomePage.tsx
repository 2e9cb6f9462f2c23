import { allows, useGrant } from "../api/useGrant";
import { CollectorCommand } from "../components/CollectorCommand";
import { Command } from "../components/states";
import logo from "../logo.svg";
import { UPLOADS_SERVICE } from "../view/selection";

/** For a server with no data. It gives way by itself when the first profile arrives. */
export function WelcomePage() {
  const grant = useGrant();
  return (
    <div className="welcome">
      <img src={logo} alt="" width={48} height={48} />
      <h1>No profiles yet</h1>
      <p className="muted">Send the first one in any of these ways.</p>
      {grant && <Command text="INGEST_TOKEN=$(flamekeep token create collectors --scope ingest)" />}
      <ul className="card">
        <li>
          <h2>Profile a whole host</h2>
          <p className="muted">Every process on it, with no change to any of them.</p>
          <CollectorCommand />
        </li>
        <li>
          <h2>Profile one program</h2>
          <p className="muted">Give each release its version, and each gets a verdict against the last.</p>
          <CollectorCommand service="my-service" />
        </li>
        {allows(grant, "ingest", UPLOADS_SERVICE) && (
          <li>
            <h2>Open a file</h2>
            <p className="muted">
              Drop a profile anywhere on this page, plain or compressed: from perf, Go, Java, Node.js, Chrome, Firefox,
              samply, bpftrace and more.
            </p>
          </li>
        )}
      </ul>
      <p className="row muted" role="status">
        <span className="spinner" />
        Waiting for data
      </p>
    </div>
  );
}
