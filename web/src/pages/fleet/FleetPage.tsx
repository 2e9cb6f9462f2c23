import type { Answer, Collector } from "../../api/types";
import { useApi } from "../../api/useApi";
import { useGrant } from "../../api/useGrant";
import { useMonthly } from "../../api/useMonthly";
import { CsvLink } from "../../components/CsvLink";
import { LiveToggle } from "../../components/LiveToggle";
import { RangePicker } from "../../components/RangePicker";
import { Stat } from "../../components/Stat";
import { Loaded } from "../../components/states";
import { formatCost } from "../../format/cost";
import { formatCount, formatNumber } from "../../format/quantity";
import { formatDuration } from "../../format/time";
import { navigate, useView } from "../../view/navigation";
import { type Catalog, rangeOfView } from "../../view/selection";
import { CollectorList, countHosts, troublesOf } from "./CollectorList";
import { CostliestFunctions } from "./CostliestFunctions";
import { Findings } from "./Findings";
import { ServiceTable } from "./ServiceTable";
import { WeeklyGrowth } from "./WeeklyGrowth";

export function FleetPage({ catalog }: { catalog: Catalog }) {
  const range = rangeOfView(useView(), catalog);
  const fleet = useApi(
    "fleet",
    { ...range, verdicts: true },
    {
      isUnfinished: ({ services }) =>
        services.some((service) => service.previous_version != null && !service.comparison),
    },
  );
  const isLimited = Boolean(useGrant()?.services);
  const collectors = useApi("collectors", {}, { poll: true, enabled: !isLimited });
  const now = collectors.dataUpdatedAt / 1000;
  return (
    <div className="page">
      <div className="toolbar">
        <h1 className="page-title">Fleet</h1>
        <span className="spacer" />
        <RangePicker label="Time range" range={range} onChange={(range) => navigate(range)} />
        <LiveToggle />
      </div>
      <Headlines fleet={fleet.data} collectors={collectors.data?.collectors} now={now} />
      <Findings />
      <section className="card" aria-label="Services">
        <Loaded query={fleet}>{(fleet) => <ServiceTable fleet={fleet} catalog={catalog} />}</Loaded>
      </section>
      <WeeklyGrowth />
      <div className="fleet-lower">
        <CostliestFunctions range={range} />
        <section className="card" aria-label="Collectors">
          <header className="card-head">
            <h2>Collectors</h2>
            <span className="spacer" />
            {!isLimited && <CsvLink route="collectors" params={{}} title="Collectors" />}
          </header>
          {isLimited ? (
            <p className="notice muted">Only a token for all services sees the collectors.</p>
          ) : (
            <Loaded query={collectors}>
              {({ collectors }) => <CollectorList collectors={collectors} now={now} />}
            </Loaded>
          )}
        </section>
      </div>
    </div>
  );
}

interface HeadlinesProps {
  fleet: Answer<"fleet"> | undefined;
  collectors: readonly Collector[] | undefined;
  now: number;
}

function Headlines({ fleet, collectors, now }: HeadlinesProps) {
  const services = fleet?.services ?? [];
  const regressed = services.filter(({ comparison }) => comparison?.verdict === "regressed");
  const judged = services.filter(({ comparison }) => comparison).length;
  const troubled = countHosts(collectors?.filter((collector) => troublesOf(collector, now).length > 0) ?? []);
  const pending = "–";
  const monthly = useMonthly(fleet?.cost_unit);
  return (
    <dl className="card stats headlines">
      <Stat
        name="CPU in use"
        value={fleet ? formatCost(fleet.cost, fleet.cost_unit) : pending}
        note={fleet?.seconds ? `on average over ${formatDuration(fleet.seconds)}` : "on average"}
      />
      {fleet && monthly && <Stat name="A month" value={monthly(fleet.cost)} note="at this rate" />}
      <Stat name="Services" value={fleet ? formatNumber(services.length) : pending} note="used CPU in the range" />
      <Stat
        name="Regressions"
        value={fleet ? <span className={regressed.length > 0 ? "regressed" : ""}>{regressed.length}</span> : pending}
        note={`among ${formatCount(judged, "latest deployment")}`}
      />
      <Stat
        name="Hosts with a collector"
        value={collectors ? formatNumber(countHosts(collectors)) : pending}
        note={troubled > 0 ? `${troubled} in need of attention` : collectors ? "none reports trouble" : "not known"}
      />
    </dl>
  );
}
