import { useMemo } from "react";

import type { Answer, CounterReading } from "../api/types";
import { useApi } from "../api/useApi";
import { Timeline } from "../charts/Timeline";
import { Link } from "../components/controls";
import { CsvLink } from "../components/CsvLink";
import { LiveToggle } from "../components/LiveToggle";
import { RangePicker } from "../components/RangePicker";
import { SelectionBar } from "../components/SelectionBar";
import { Command, Loaded, Notice } from "../components/states";
import { collectorCommand } from "../format/command";
import { counterCaveats, counterRateUnit, formatCounterRate, formatCounterValue } from "../format/counters";
import { navigate, useView } from "../view/navigation";
import { rangeOf } from "../view/range";
import { type Catalog, HOST_SERVICE, selectionOf } from "../view/selection";

export function CountersPage({ catalog }: { catalog: Catalog }) {
  const selection = selectionOf(useView(), catalog);
  const query = useApi("counters", selection);
  const isOfHosts = selection.service === HOST_SERVICE;
  return (
    <div className="page">
      <h1 className="visually-hidden">Counters of {selection.service}</h1>
      <SelectionBar catalog={catalog} selection={selection}>
        {!isOfHosts && (
          <Link className="button" to={{ service: HOST_SERVICE, type: "", match: "" }}>
            Whole hosts
          </Link>
        )}
        <CsvLink
          route="counters"
          params={{ ...selection, table: "series" }}
          title={`Counters of ${selection.service}`}
        />
        <RangePicker label="Time range" range={selection} onChange={(range) => navigate(range)} />
        <LiveToggle />
      </SelectionBar>
      <Loaded query={query}>
        {(answer) =>
          answer.readings.length > 0 ? (
            <Charts answer={answer} />
          ) : (
            <section className="card">
              <Notice icon="info" title="No counters">
                <p>
                  {isOfHosts ? "No whole host" : "No profile of this selection"} was counted in this range. A collector
                  counts what it samples:
                </p>
                <Command text={collectorCommand(location.href, isOfHosts ? undefined : selection.service)} />
              </Notice>
            </section>
          )
        }
      </Loaded>
    </div>
  );
}

function Charts({ answer }: { answer: Answer<"counters"> }) {
  const lacking = answer.readings.filter(({ value }) => value === null);
  return (
    <>
      {answer.warnings.map((warning) => (
        <p key={warning} className="warning">
          {warning}
        </p>
      ))}
      <div className="counter-charts">
        {answer.readings
          .filter(({ value }) => value !== null)
          .map((reading) => (
            <Chart key={reading.name} answer={answer} reading={reading} />
          ))}
      </div>
      {lacking.length > 0 && (
        <section className="card counters-lacking" aria-label="Not supported">
          <h2>Not supported</h2>
          {lacking.map(({ name }) => (
            <span key={name} className="tag">
              {name}
            </span>
          ))}
          <p className="muted">
            No host of this selection counts these. Most virtual machines have no hardware counters, and context
            switches and migrations take a privileged collector.
          </p>
        </section>
      )}
    </>
  );
}

function Chart({ answer, reading }: { answer: Answer<"counters">; reading: CounterReading }) {
  const timeline = useMemo(() => {
    const rates = answer.series.find(({ name }) => name === reading.name)?.rates ?? [];
    return { ...answer, rate_unit: counterRateUnit(reading), series: [{ value: null, other: false, rates }] };
  }, [answer, reading]);
  return (
    <section className="card" aria-label={reading.name}>
      <header className="card-head plain">
        <h2>{reading.name}</h2>
        <span className="muted ellipsis">
          {[`${formatCounterValue(reading)} in all`, ...counterCaveats(reading)].join(" · ")}
        </span>
        <span className="spacer" />
        <strong className="nowrap">{formatCounterRate(reading)}</strong>
        {reading.rate_unit === "cpus_utilized" && <span className="muted nowrap">while it ran</span>}
      </header>
      <div className="timeline-box">
        <Timeline
          label={`${reading.name} over time. Drag to choose a range.`}
          timeline={timeline}
          onSelect={(span) => navigate({ ...rangeOf(span), live: false })}
        />
      </div>
    </section>
  );
}
