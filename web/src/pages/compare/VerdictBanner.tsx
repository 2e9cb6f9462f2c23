import type { Comparison } from "../../api/types";
import { Icon } from "../../components/Icon";
import { JudgedSides } from "../../components/JudgedSides";
import { Popover } from "../../components/Popover";
import { Stat } from "../../components/Stat";
import { VerdictBadge } from "../../components/VerdictBadge";
import { formatCostChange, formatInterval, formatPercent } from "../../format/cost";
import { formatCount } from "../../format/quantity";
import { SIDE_TITLES, type SideName } from "./sides";

export function VerdictBanner({ comparison }: { comparison: Comparison }) {
  const { verdict, sentence, caveats, change, change_percent, cost_unit, per_request } = comparison;
  const cost = (value: number) => formatCostChange(value, cost_unit);
  const judged = (side: SideName) => {
    const { version, range, warm_up_seconds } = comparison[side];
    return { name: version ?? `the ${SIDE_TITLES[side].toLowerCase()}`, range, warmUpSeconds: warm_up_seconds };
  };
  return (
    <section className={`card verdict ${verdict}`} aria-label="Verdict">
      <VerdictBadge verdict={verdict} />
      <div className="verdict-text">
        {/* The sentence starts with the verdict, which the badge already gives. */}
        <p className="sentence">{sentence.replace(new RegExp(`^${verdict}: `, "i"), "")}</p>
        {change && <JudgedSides base={judged("base")} target={judged("target")} />}
        {caveats.length > 0 && (
          <Popover
            label="Caveats"
            className="quality"
            button={
              <>
                <Icon name="info" />
                <span className="ellipsis">
                  {caveats.length > 1 && `${formatCount(caveats.length, "caveat")}: `}
                  {caveats.join(" ")}
                </span>
              </>
            }
          >
            {() => (
              <div className="prose">
                {caveats.map((caveat) => (
                  <p key={caveat}>{caveat}</p>
                ))}
              </div>
            )}
          </Popover>
        )}
      </div>
      <dl className="stats">
        {change_percent && (
          <Stat
            name={per_request ? "Per request" : "Whole service"}
            value={formatPercent(change_percent.value)}
            note={formatInterval(change_percent, formatPercent)}
          />
        )}
        {change && <Stat name="As a cost" value={cost(change.value)} note={formatInterval(change, cost)} />}
      </dl>
    </section>
  );
}
