import type { Comparison, Deployment } from "../../api/types";
import { useApi } from "../../api/useApi";
import { peakOf, stepsOf } from "../../charts/steps";
import { Timeline } from "../../charts/Timeline";
import { Link, Select } from "../../components/controls";
import { LabelFilter } from "../../components/LabelFilter";
import { RangePicker } from "../../components/RangePicker";
import { Loaded } from "../../components/states";
import { formatCost, formatInstanceCost } from "../../format/cost";
import { withLabel, withoutLabel } from "../../view/matchers";
import { navigate, useView } from "../../view/navigation";
import { rangeOf } from "../../view/range";
import type { Selection } from "../../view/selection";
import { pageOf } from "../../view/view";
import { LATEST, SIDE_TITLES, type SideName, sideOf, sideSelection, withSide } from "./sides";

interface Props {
  name: SideName;
  comparison: Comparison;
  selection: Selection;
  deployments: readonly Deployment[];
}

/** One side of a comparison: a deployment, or any labels over any range. */
export function SideCard({ name, comparison, selection, deployments }: Props) {
  const view = useView();
  const title = SIDE_TITLES[name];
  const side = comparison[name];
  const asked = sideOf(view, comparison, name);
  const covered = sideSelection(comparison, name);
  const timeline = useTimeline(comparison, name);
  const otherTimeline = useTimeline(comparison, name === "base" ? "target" : "base").data;
  // The version has a control of its own.
  const pinned =
    side.version != null && withLabel(asked.match, "version", side.version) === asked.match ? side.version : undefined;
  const change = (changes: Partial<typeof asked>) => navigate(withSide(view, comparison, name, changes));

  function chooseVersion(version: string) {
    const versions = { base: comparison.base.version, target: comparison.target.version, [name]: version };
    if (version === "") change({ match: withoutLabel(asked.match, "version") });
    else if (versions.base && versions.target) {
      navigate({ ...LATEST, base_version: versions.base, target_version: versions.target });
    } else change({ match: withLabel(asked.match, "version", version) });
  }

  return (
    <section className="card side" aria-label={title}>
      <header className="card-head plain">
        <Select
          label={title}
          value={side.version ?? ""}
          options={[...deployments.map(({ version }) => [version, version] as const), ["", "any version"]]}
          onChange={chooseVersion}
        />
        <LabelFilter
          label={`Filter the ${title.toLowerCase()}`}
          selection={{ ...selection, match: pinned === undefined ? asked.match : withoutLabel(asked.match, "version") }}
          onChange={(match) => change({ match: pinned === undefined ? match : withLabel(match, "version", pinned) })}
        />
        <RangePicker label={`${title} range`} range={asked} onChange={change} />
      </header>
      <div className="timeline-box short">
        {side.range.from < side.range.to && (
          <Loaded query={timeline}>
            {(answer) => (
              <Timeline
                label={`Cost of the ${title.toLowerCase()} over time. Drag to choose a range.`}
                timeline={answer}
                minTopRate={otherTimeline && peakOf(stepsOf(otherTimeline))}
                onSelect={(span) => change(rangeOf(span))}
              />
            )}
          </Loaded>
        )}
      </div>
      <footer className="card-foot">
        {side.total.weight > 0 ? (
          <>
            <span className="ellipsis">
              <strong>{formatCost(side.cost, comparison.cost_unit)}</strong> while it ran
              {side.instances > 1 && `; ${formatInstanceCost(side, comparison.cost_unit)}`}
            </span>
            <Link to={pageOf(view, "explore", covered)}>Explore the {title.toLowerCase()}</Link>
          </>
        ) : (
          <>
            No data
            {side.nearest && (
              <Link to={withSide(view, comparison, name, rangeOf(side.nearest))}>Go to the nearest data</Link>
            )}
          </>
        )}
      </footer>
    </section>
  );
}

function useTimeline(comparison: Comparison, name: SideName) {
  const { from, to } = comparison[name].range;
  return useApi("timeline", sideSelection(comparison, name), { enabled: from < to });
}
