import { useState } from "react";

import type { Answer } from "../../api/types";
import { useMonthly } from "../../api/useMonthly";
import { Sparkline } from "../../charts/Sparkline";
import { Link } from "../../components/controls";
import { CsvLink } from "../../components/CsvLink";
import { Icon } from "../../components/Icon";
import { SourceNote } from "../../components/SourceNote";
import { VerdictBadge } from "../../components/VerdictBadge";
import { shortName } from "../../flame/labels";
import { formatCost, verdictFigure } from "../../format/cost";
import { formatNumber, formatShare } from "../../format/quantity";
import { formatAgo } from "../../format/time";
import { navigate, useView } from "../../view/navigation";
import { rangeOf } from "../../view/range";
import { type Catalog, rangeOfView, UPLOADS_SERVICE } from "../../view/selection";
import { pageOf } from "../../view/view";

const FIRST_ROWS = 12;

/** Services by the CPU that they used, then those that have only older data or other types. */
export function ServiceTable({ fleet, catalog }: { fleet: Answer<"fleet">; catalog: Catalog }) {
  const view = useView();
  const range = rangeOfView(view, catalog);
  const [showsAll, setShowsAll] = useState(false);
  const monthly = useMonthly(fleet.cost_unit);
  const columns = monthly ? 7 : 6;
  const isWanted = ({ name }: { name: string }) => name.toLowerCase().includes(view.search.toLowerCase());
  const busyNames = new Set(fleet.services.map(({ name }) => name));
  const others = catalog.services.filter((service) => !busyNames.has(service.name) && isWanted(service));
  const rows = [
    ...fleet.services.filter(isWanted).map((service) => ({ name: service.name, service })),
    ...others.map((other) => ({ name: other.name, other })),
  ];
  // A regression shows however small its service.
  const shown = rows.filter(
    (row, index) =>
      showsAll || index < FIRST_ROWS || ("service" in row && row.service.comparison?.verdict === "regressed"),
  );
  return (
    <>
      <header className="card-head">
        <h2>Services</h2>
        <span className="spacer" />
        <div className="search narrow" role="search">
          <Icon name="search" />
          <input
            aria-label="Find a service"
            placeholder="Find a service"
            autoComplete="off"
            value={view.search}
            onChange={(event) => navigate({ search: event.target.value }, { replace: true })}
          />
          <kbd>/</kbd>
        </div>
        <CsvLink route="fleet" params={rangeOf(fleet.range)} title="Services" />
      </header>
      <table className="table services" aria-label="Services">
        <thead>
          <tr>
            <th>Service</th>
            <th className="number">CPU</th>
            {monthly && <th className="number money">A month</th>}
            <th>Over time</th>
            <th className="number">Hosts</th>
            <th>Version</th>
            <th>Against the version before</th>
          </tr>
        </thead>
        <tbody>
          {shown.map((row) => (
            <tr key={row.name}>
              <td>
                <Link
                  className="name ellipsis"
                  to={pageOf(view, "explore", {
                    service: row.name,
                    ...("service" in row ? range : { from: "", to: "" }),
                  })}
                >
                  {row.name}
                </Link>
                {"service" in row && (
                  <SourceNote
                    sources={row.service.sources}
                    to={pageOf(view, "explore", { service: row.name, ...range })}
                  />
                )}
              </td>
              {"service" in row ? (
                <ServiceCells service={row.service} fleet={fleet} monthly={monthly} />
              ) : (
                <td colSpan={columns - 1} className="muted">
                  {row.name === UPLOADS_SERVICE ? "Dropped files are not counted here" : "No CPU time in this range"}.
                  Has {row.other.types.map(({ name }) => name).join(", ")}; last seen{" "}
                  {formatAgo(row.other.last_seen, catalog.now)}.
                </td>
              )}
            </tr>
          ))}
          {rows.length === 0 && (
            <tr>
              <td colSpan={columns} className="muted">
                No service has “{view.search}” in its name.
              </td>
            </tr>
          )}
        </tbody>
      </table>
      {shown.length < rows.length && (
        <button type="button" className="show-all" onClick={() => setShowsAll(true)}>
          Show all {rows.length} services
        </button>
      )}
    </>
  );
}

interface CellsProps {
  service: Answer<"fleet">["services"][number];
  fleet: Answer<"fleet">;
  monthly: ((cores: number) => string) | undefined;
}

function ServiceCells({ service, fleet, monthly }: CellsProps) {
  const view = useView();
  const { name, cost, sparkline, hosts, version, previous_version, comparison } = service;
  const comparing = pageOf(view, "compare", { service: name });
  return (
    <>
      <td className="number">
        <strong>{formatCost(cost, fleet.cost_unit)}</strong>
        <span className="muted share">{formatShare(cost, fleet.cost)}</span>
      </td>
      {monthly && <td className="number">{monthly(cost)}</td>}
      <td>
        <Sparkline values={sparkline} label={`CPU of ${name} over time`} />
      </td>
      <td className="number">{hosts > 0 ? formatNumber(hosts) : "–"}</td>
      <td>
        {version == null ? (
          <span className="muted">–</span>
        ) : (
          <Link
            className="tag ellipsis"
            to={pageOf(view, "deployments", { service: name })}
            title={`${version}\nDeployments of ${name}`}
          >
            {version}
          </Link>
        )}
      </td>
      <td>
        {comparison ? (
          <Link className="row" to={comparing} title={comparison.sentence}>
            <VerdictBadge verdict={comparison.verdict} figure={verdictFigure(comparison)} />
            <span className="muted ellipsis" title={comparison.function ?? comparison.base_version}>
              {comparison.function ? `in ${shortName(comparison.function)}` : `against ${comparison.base_version}`}
            </span>
          </Link>
        ) : previous_version != null ? (
          <Link to={comparing}>Not judged yet: compare with {previous_version}</Link>
        ) : (
          <span className="muted">{version == null ? "No version label" : "No earlier version"}</span>
        )}
      </td>
    </>
  );
}
