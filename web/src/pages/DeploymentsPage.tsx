import { Fragment } from "react";

import type { Answer, Deployment } from "../api/types";
import { useApi } from "../api/useApi";
import { useMonthly } from "../api/useMonthly";
import { extentOf, IntervalBar } from "../charts/IntervalBar";
import { Sparkline } from "../charts/Sparkline";
import { CollectorCommand } from "../components/CollectorCommand";
import { Link } from "../components/controls";
import { CsvLink } from "../components/CsvLink";
import { JudgedSides } from "../components/JudgedSides";
import { LiveToggle } from "../components/LiveToggle";
import { SelectionBar } from "../components/SelectionBar";
import { Loaded, Notice } from "../components/states";
import { VerdictBadge } from "../components/VerdictBadge";
import { shortName } from "../flame/labels";
import { formatCost, formatInterval, formatPercent } from "../format/cost";
import { formatCount } from "../format/quantity";
import { formatDuration, formatInstant, formatSpan } from "../format/time";
import { withLabel } from "../view/matchers";
import { useView } from "../view/navigation";
import { rangeOf } from "../view/range";
import { type Catalog, selectionOf } from "../view/selection";
import { pageOf } from "../view/view";

const MAX_LISTED = 100;
/** A comparison reads the stacks of both deployments, so the older ones wait for a click. */
const MAX_JUDGED = 10;

export function DeploymentsPage({ catalog }: { catalog: Catalog }) {
  const selection = selectionOf(useView(), catalog);
  const { service, type, match } = selection;
  const params = { service, type, match, limit: MAX_LISTED, compare: MAX_JUDGED };
  const query = useApi("deployments", params);
  return (
    <div className="page">
      <SelectionBar catalog={catalog} selection={selection}>
        <LiveToggle />
      </SelectionBar>
      <section className="card">
        <header className="card-head">
          <h1 className="ellipsis">Deployments of {service}</h1>
          <span className="muted">Each against the one before, adjusted for traffic</span>
          <span className="spacer" />
          <CsvLink route="deployments" params={params} title={`Deployments of ${service}`} />
        </header>
        <Loaded query={query}>
          {(answer) =>
            answer.deployments.length > 0 ? (
              <DeploymentTable answer={answer} />
            ) : (
              <Notice icon="info" title="No deployments">
                <p>
                  A deployment is a value of the label <code>version</code>, and no profile of this selection has one.
                  Give it to the collector:
                </p>
                <CollectorCommand service={service} />
              </Notice>
            )
          }
        </Loaded>
      </section>
    </div>
  );
}

function DeploymentTable({ answer }: { answer: Answer<"deployments"> }) {
  const view = useView();
  const { service, deployments, cost_unit, range } = answer;
  const monthly = useMonthly(cost_unit);
  const extent = extentOf(deployments.flatMap(({ comparison }) => comparison?.change_percent ?? []));
  const exploring = ({ version, first_seen, last_seen }: Deployment) =>
    pageOf(view, "explore", {
      service,
      match: withLabel(view.match, "version", version),
      ...rangeOf({ from: first_seen, to: last_seen }),
    });
  return (
    <table className="table deployments" aria-label="Deployments">
      <thead>
        <tr>
          <th>Version</th>
          <th>First seen</th>
          <th title={formatSpan(range)}>Rollout</th>
          <th className="number">While it ran</th>
          <th className="number">For each instance</th>
          <th>Verdict</th>
          <th className="number">Change</th>
          <th>95% interval</th>
        </tr>
      </thead>
      <tbody>
        {deployments.map((deployment, index) => {
          const { version, first_seen, last_seen, current, running, comparison } = deployment;
          const change = comparison?.change_percent;
          const comparing = pageOf(view, "compare", { service, target_version: version });
          return (
            <Fragment key={version}>
              <tr>
                <td>
                  <Link className="name ellipsis" to={exploring(deployment)}>
                    {version}
                  </Link>
                  <p className="muted">{stateOf(current, running)}</p>
                </td>
                <td>
                  {formatInstant(first_seen)}
                  <p className="muted">ran for {formatDuration(last_seen - first_seen)}</p>
                </td>
                <td>
                  <Sparkline values={deployment.rollout} max={1} label={`Share of instances that ran ${version}`} />
                </td>
                <td className="number">
                  {formatCost(deployment.cost, cost_unit)}
                  <p className="muted">{deployment.hosts > 0 && formatCount(deployment.hosts, "host")}</p>
                  {monthly && <p className="muted">{monthly(deployment.cost)} a month</p>}
                </td>
                <td className="number">
                  {formatCost(deployment.instance_cost, cost_unit)}
                  {monthly && <p className="muted">{monthly(deployment.instance_cost)} a month</p>}
                </td>
                <td>
                  {comparison && (
                    <Link to={comparing} title={comparison.sentence}>
                      <VerdictBadge verdict={comparison.verdict} />
                    </Link>
                  )}
                  {comparison?.can_change && <span className="muted"> so far</span>}
                  {comparison?.function && (
                    <p className="ellipsis">
                      <Link to={{ ...comparing, search: comparison.function }} title={comparison.function}>
                        {shortName(comparison.function)}
                      </Link>
                    </p>
                  )}
                  {!comparison &&
                    (index < deployments.length - 1 ? (
                      <Link to={comparing}>Compare</Link>
                    ) : (
                      <span className="muted">Nothing before it</span>
                    ))}
                </td>
                <td className="number">{change && <strong>{formatPercent(change.value)}</strong>}</td>
                <td>
                  {change && (
                    <>
                      <IntervalBar estimate={change} extent={extent} tone={comparison.verdict} />
                      <p className="muted">{formatInterval(change, formatPercent)}</p>
                    </>
                  )}
                </td>
              </tr>
              {comparison && (
                <tr className="judged">
                  <td colSpan={8}>
                    <JudgedSides
                      base={{ name: comparison.base_version, range: comparison.base_range }}
                      target={{ name: version, range: comparison.target_range }}
                    />
                  </td>
                </tr>
              )}
            </Fragment>
          );
        })}
      </tbody>
    </table>
  );
}

function stateOf(isCurrent: boolean, isRunning: boolean): string {
  if (isCurrent) return isRunning ? "current" : "current, not running";
  return isRunning ? "still running" : "retired";
}
