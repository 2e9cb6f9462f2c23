import type { Comparison, Deployment } from "../../api/types";
import { useApi } from "../../api/useApi";
import { peakOf, stepsOf } from "../../charts/steps";
import { Timeline } from "../../charts/Timeline";
import { Link, Select } from "../../components/controls";
import { LabelFilter } from "../../components/LabelFilter";
import { RangePicker } from "../../components/RangePicker";
import { Loaded } from "../../components/states";
import { formatCost, formatInstanceCost } from "../../format/cost";
import { navigate, useView } from "../../view/navigation";
import { rangeOf } from "../../view/range";
import type { Selection } from "../../view/selection";
import { pageOf } from "../../view/view";
import { SIDE_TITLES, type SideName, type Sides, sideSelection, withFilter, withRange, withVersion } from "./sides";

interface Props {
  name: SideName;
  sides: Sides;
  /** Missing while it loads, or if the server refused it. The controls do not need it. */
  comparison: Comparison | undefined;
  selection: Selection;
  deployments: readonly Deployment[];
}

/** One side of a comparison: a deployment, or any labels over any range. */
export function SideCard({ name, sides, comparison, selection, deployments }: Props) {
  const view = useView();
  const title = SIDE_TITLES[name];
  const { version, match, from, to } = sides[name];

  function chooseVersion(version: string) {
    const deployment = deployments.find((deployment) => deployment.version === version);
    const life = deployment && rangeOf({ from: deployment.first_seen, to: deployment.last_seen });
    navigate(withVersion(view, sides, name, version, life));
  }

  return (
    <section className="card side" aria-label={title}>
      <header className="card-head plain">
        <Select
          label={title}
          value={version}
          options={[...deployments.map(({ version }) => [version, version] as const), ["", "any version"]]}
          onChange={chooseVersion}
        />
        <LabelFilter
          label={`Filter the ${title.toLowerCase()}`}
          selection={{ ...selection, match, from, to }}
          onChange={(match) => navigate(withFilter(view, sides, name, match))}
        />
        <RangePicker
          label={`${title} range`}
          range={{ from, to }}
          onChange={(range) => navigate(withRange(view, sides, name, range))}
        />
      </header>
      {comparison && <SideCost name={name} sides={sides} comparison={comparison} />}
    </section>
  );
}

function SideCost({ name, sides, comparison }: Pick<Props, "name" | "sides"> & { comparison: Comparison }) {
  const view = useView();
  const title = SIDE_TITLES[name].toLowerCase();
  const side = comparison[name];
  const timeline = useTimeline(comparison, name);
  const otherTimeline = useTimeline(comparison, name === "base" ? "target" : "base").data;
  return (
    <>
      <div className="timeline-box short">
        {side.range.from < side.range.to && (
          <Loaded query={timeline}>
            {(answer) => (
              <Timeline
                label={`Cost of the ${title} over time. Drag to choose a range.`}
                timeline={answer}
                minTopRate={otherTimeline && peakOf(stepsOf(otherTimeline))}
                onSelect={(span) => navigate(withRange(view, sides, name, rangeOf(span)))}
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
            <Link to={pageOf(view, "explore", sideSelection(comparison, name))}>Explore the {title}</Link>
          </>
        ) : (
          <>
            No data
            {side.nearest && (
              <Link to={withRange(view, sides, name, rangeOf(side.nearest))}>Go to the nearest data</Link>
            )}
          </>
        )}
      </footer>
    </>
  );
}

function useTimeline(comparison: Comparison, name: SideName) {
  const { from, to } = comparison[name].range;
  return useApi("timeline", sideSelection(comparison, name), { enabled: from < to });
}
