import type { Answer } from "../../api/types";
import { useApi } from "../../api/useApi";
import { seriesOf, Timeline } from "../../charts/Timeline";
import { Link, Select } from "../../components/controls";
import { Swatch } from "../../components/FunctionName";
import { SourceNote } from "../../components/SourceNote";
import { Loading } from "../../components/states";
import { shortName } from "../../flame/labels";
import { formatCost, rateBasis } from "../../format/cost";
import { formatWeight, isCpuTime } from "../../format/quantity";
import { sum } from "../../charts/steps";
import { withLabel } from "../../view/matchers";
import { navigate, useView } from "../../view/navigation";
import { rangeOf } from "../../view/range";
import type { Selection } from "../../view/selection";
import { useTheme } from "../../view/theme";
import { pageOf } from "../../view/view";
import { WALL } from "../../view/wall";

/** As many series as have colours that can be told apart. */
const MAX_SERIES = 8;
const MAX_MARKERS = 100;

export function TimelinePanel({ selection }: { selection: Selection }) {
  const view = useView();
  // The server follows a function over time, but not a module or a process.
  const isOfFunction = view.function !== "" && view.group === "function";
  const inspected = isOfFunction ? { function: view.function, module: view.module, inlined: view.inlined } : {};
  const query = useApi("timeline", { ...selection, ...inspected, by: view.by, limit: MAX_SERIES });
  const labels = useApi("labels", selection).data?.labels ?? [];
  const { service, type } = selection;
  const deployments = useApi("deployments", { service, type, compare: 0, limit: MAX_MARKERS }).data?.deployments ?? [];
  const markers = deployments.toReversed().map(({ version, first_seen }) => ({
    time: first_seen,
    flag: (
      <Link
        to={pageOf(view, "compare", { service, target_version: version })}
        title={`Deployment ${version}: compare it with the one before`}
      >
        {version}
      </Link>
    ),
  }));
  const timeline = query.data;
  // One profile, as of a file, has no course over time, and leaves the room to its stacks.
  const isOneProfile = timeline?.quality.profiles === 1;
  return (
    <section className="card" aria-label="Timeline">
      <header className="card-head plain">
        <h2 className="ellipsis" title={view.function}>
          {timeline ? titleOf(timeline) : "Timeline"}
          {isOfFunction && ` in ${shortName(view.function)}`}
        </h2>
        {timeline && <span className="muted nowrap">{totalsOf(timeline, isOfFunction)}</span>}
        <span className="spacer" />
        {timeline && view.by !== "" && <SeriesLegend timeline={timeline} />}
        <Select
          label="Split by"
          value={view.by}
          options={[["", "nothing"], ...labels.map(({ name }) => [name, name] as const)]}
          onChange={(by) => navigate({ by })}
        />
      </header>
      {timeline && <SourceNote sources={timeline.sources} />}
      <div className={isOneProfile ? "" : "timeline-box"} aria-busy={query.isPlaceholderData}>
        {timeline && !isOneProfile && (
          <Timeline
            label="Cost over time. Drag to choose a range."
            timeline={timeline}
            markers={markers}
            onSelect={(span) => navigate({ ...rangeOf(span), live: false })}
          />
        )}
        {!timeline && (query.error ? <p className="notice muted">No timeline: {query.error.message}</p> : <Loading />)}
      </div>
    </section>
  );
}

function titleOf(timeline: Answer<"timeline">): string {
  if (timeline.quality.profiles === 1) return `One profile of ${timeline.type}`;
  if (isCpuTime(timeline)) return "CPU cores";
  if (timeline.type === WALL) return "Threads' time a second";
  return timeline.aggregation === "mean" ? timeline.type : `${timeline.type} a second`;
}

function totalsOf(timeline: Answer<"timeline">, isOfFunction: boolean): string {
  const { total, aggregation, series, quality, rate } = timeline;
  if (total.weight === 0) return "";
  if (aggregation === "mean") return isOfFunction ? "" : `${formatWeight(total.weight, timeline)} on average`;
  const weight = sum(series.flatMap(({ weights }) => weights));
  const inAll = `${formatWeight(weight, timeline)} in all`;
  if (!rate || quality.duration_ms === 0) return inAll;
  return `${formatCost(isOfFunction ? weight * rate.per_weight : rate.value, rate.unit)} ${rateBasis(rate)} · ${inAll}`;
}

function SeriesLegend({ timeline }: { timeline: Answer<"timeline"> }) {
  const { match, by } = useView();
  return (
    <ul className="legend series" aria-label="Series">
      {seriesOf(timeline, useTheme()).map(({ value, name, line }, index) => (
        <li key={index}>
          <Swatch colour={line} />
          {value === undefined ? (
            name
          ) : (
            <Link className="ellipsis" to={{ match: withLabel(match, by, value) }} title={`Show only ${name}`}>
              {name}
            </Link>
          )}
        </li>
      ))}
    </ul>
  );
}
