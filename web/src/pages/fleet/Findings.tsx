import { useMutation } from "@tanstack/react-query";
import { Fragment, useState } from "react";

import { setDismissed } from "../../api/client";
import type { Answer, Finding } from "../../api/types";
import { queryClient, useApi } from "../../api/useApi";
import { allows, useGrant } from "../../api/useGrant";
import { useMonthly } from "../../api/useMonthly";
import { Link, Segments } from "../../components/controls";
import { FunctionName } from "../../components/FunctionName";
import { Icon } from "../../components/Icon";
import { Loaded } from "../../components/states";
import { formatCostChange, formatInterval } from "../../format/cost";
import { formatChange, formatCount, formatNumber } from "../../format/quantity";
import { formatInstant } from "../../format/time";
import { navigate, useView } from "../../view/navigation";
import { readView } from "../../view/view";

const FIRST_GROUPS = 5;
const MAX_GROUPS = 200;

const NOTHING = {
  open: "No function has got costlier and stayed so.",
  resolved: "No finding has been resolved.",
  dismissed: "No finding has been dismissed.",
};

/** What got costlier and stayed so, whatever the page's range. */
export function Findings() {
  const { state } = useView();
  const [limit, setLimit] = useState(FIRST_GROUPS);
  const query = useApi("findings", { state, limit }, { poll: true, keepsWhile: (earlier) => earlier.state === state });
  return (
    <section className="card" aria-label="Findings">
      <header className="card-head">
        <h2>Findings</h2>
        {query.data?.group_count === 0 && <span className="muted">{NOTHING[state]}</span>}
        <span className="spacer" />
        {query.data && limit < MAX_GROUPS && query.data.group_count > limit && (
          <button type="button" className="button quiet" onClick={() => setLimit(MAX_GROUPS)}>
            Show {formatNumber(Math.min(query.data.group_count, MAX_GROUPS) - limit)} more
          </button>
        )}
        <Segments
          label="State of findings"
          value={state}
          options={[
            ["open", "Open"],
            ["resolved", "Resolved"],
            ["dismissed", "Dismissed"],
          ]}
          onChange={(state) => navigate({ state })}
        />
      </header>
      {query.data?.group_count !== 0 && <Loaded query={query}>{(list) => <FindingTable list={list} />}</Loaded>}
    </section>
  );
}

function FindingTable({ list }: { list: Answer<"findings"> }) {
  return (
    <table className="table findings" aria-label="Findings">
      <thead>
        <tr>
          <th>Function</th>
          <th>Service</th>
          <th className="number">Rise</th>
          <th className="number">Of the service</th>
          <th>Began</th>
          <th>
            <span className="visually-hidden">Action</span>
          </th>
        </tr>
      </thead>
      <tbody>
        {list.groups.map((group) => {
          const findings = group.findings.flatMap((place) => list.findings[place] ?? []);
          const [first] = findings;
          return (
            first && (
              <Fragment key={`${first.type} ${first.cost_unit} ${first.function}`}>
                {findings.length === 1 ? (
                  <FindingRow finding={first} />
                ) : (
                  <GroupRows group={group} first={first} findings={findings} />
                )}
              </Fragment>
            )
          );
        })}
      </tbody>
    </table>
  );
}

interface GroupProps {
  group: Answer<"findings">["groups"][number];
  /** The largest. */
  first: Finding;
  findings: readonly Finding[];
}

/** One function that rose in several places, as a library does. */
function GroupRows({ group, first, findings }: GroupProps) {
  const [isOpen, setOpen] = useState(false);
  return (
    <>
      <tr>
        <td>
          <ComparisonLink finding={first} />
        </td>
        <td>
          <button type="button" className="disclosure" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
            {formatCount(group.service_count, "service")}
            <Icon name={isOpen ? "up" : "down"} />
          </button>
          <p className="muted">{first.type}</p>
        </td>
        <td className="number">
          <Rise rise={group.rise} finding={first} />
          <p className="muted">in all</p>
        </td>
        <td className="number">
          <Monthly rise={group.rise} finding={first} />
        </td>
        <td>{formatInstant(Math.min(...findings.map(({ began }) => began)))}</td>
        <td className="number">
          <Dismissal findings={findings} />
        </td>
      </tr>
      {isOpen && findings.map((finding) => <FindingRow key={finding.id} finding={finding} isMember />)}
    </>
  );
}

function FindingRow({ finding, isMember = false }: { finding: Finding; isMember?: boolean }) {
  const { rise, rise_low, rise_high, before, cost_unit, label, resolved } = finding;
  const interval = { value: rise, low: rise_low, high: rise_high };
  const notes = [
    finding.shape === "growth" && "steady growth",
    label && `${label.name}=${label.value}`,
    resolved != null && `until ${formatInstant(resolved)}`,
  ].filter(Boolean);
  return (
    <tr className={isMember ? "member" : undefined}>
      <td>
        <ComparisonLink finding={finding} />
      </td>
      <td>
        <span className="name ellipsis">{finding.service}</span>
        <p className="muted ellipsis">{finding.type}</p>
      </td>
      <td className="number">
        <Rise rise={rise} finding={finding} />{" "}
        <span className="muted">{before < rise / 100 ? "new" : formatChange(rise / before)}</span>
        <p className="muted" title="95% interval">
          {formatInterval(interval, (bound) => formatCostChange(bound, cost_unit))}
        </p>
      </td>
      <td className="number">
        {formatNumber(Number(finding.share_percent.toPrecision(2)))}%
        <Monthly rise={rise} finding={finding} />
      </td>
      <td>
        {formatInstant(finding.began)}
        <p className="muted ellipsis">{notes.join(", ")}</p>
      </td>
      <td className="number">
        <Dismissal findings={[finding]} />
      </td>
    </tr>
  );
}

function Rise({ rise, finding }: { rise: number; finding: Finding }) {
  return (
    <span className={finding.state === "open" ? "regressed" : undefined}>
      {formatCostChange(rise, finding.cost_unit)}
    </span>
  );
}

function Monthly({ rise, finding }: { rise: number; finding: Finding }) {
  const monthly = useMonthly(finding.cost_unit);
  return monthly && <p className="muted">{monthly(rise)} a month</p>;
}

function ComparisonLink({ finding }: { finding: Finding }) {
  const { service, type, page, module, kind, path } = finding;
  const caller = path.at(-2);
  return (
    <>
      <Link className="row-link" to={readView(new URLSearchParams({ service, type, ...page }))}>
        <FunctionName frame={{ name: finding.function, module, kind }} />
      </Link>
      {caller && <p className="muted ellipsis caller">called by {caller}</p>}
    </>
  );
}

function Dismissal({ findings }: { findings: readonly Finding[] }) {
  const grant = useGrant();
  const isAllowed = findings.every(({ service }) => allows(grant, "admin", service));
  const isOpen = findings[0]?.state === "open";
  const change = useMutation({
    mutationFn: (ids: string[]) => setDismissed(ids, isOpen),
    networkMode: "always",
    onSuccess: () => queryClient.invalidateQueries({ queryKey: ["findings"] }),
  });
  if (!isAllowed || findings[0]?.state === "resolved") return null;
  return (
    <>
      <button type="button" className="button quiet" onClick={() => change.mutate(findings.map(({ id }) => id))}>
        {isOpen ? "Dismiss" : "Restore"}
      </button>
      {change.error && (
        <p className="regressed ellipsis" role="alert" title={change.error.message}>
          {change.error.message}
        </p>
      )}
    </>
  );
}
