import type { Comparison, CounterReading } from "../../api/types";
import { CsvLink } from "../../components/CsvLink";
import { counterCaveats, formatCounterRate, formatCounterValue } from "../../format/counters";
import { formatChange } from "../../format/quantity";
import { SIDE_TITLES, SIDES, sideSelection } from "./sides";

/** Folded away, to leave the room to the graph. Sides differ in size, so the change is that of an instance's rate. */
export function CounterTable({ comparison }: { comparison: Comparison }) {
  const { base, target } = comparison;
  const names = new Set([...base.readings, ...target.readings].map(({ name }) => name));
  const rows = [...names].map((name) => {
    const [before, after] = [base, target].map(({ readings }) => readings.find((reading) => reading.name === name));
    const change = before?.rate && after?.rate != null ? formatChange(after.rate / before.rate - 1) : "";
    return { name, before, after, change };
  });
  if (rows.length === 0) return null;
  const changes = rows.filter(({ change }) => change !== "").map(({ name, change }) => `${name} ${change}`);
  return (
    <details className="card compared-counters">
      <summary className="ellipsis">
        <strong>Counters</strong> <span className="muted">Change per instance: {changes.join(" · ")}</span>
      </summary>
      <table className="table dense" aria-label="Counters">
        <thead>
          <tr>
            <th>Counter</th>
            {SIDES.map((side) => (
              <th key={side}>
                {SIDE_TITLES[side]}{" "}
                <CsvLink
                  route="counters"
                  params={sideSelection(comparison, side)}
                  title={`${SIDE_TITLES[side]} counters`}
                />
              </th>
            ))}
            <th className="number">Change per instance</th>
          </tr>
        </thead>
        <tbody>
          {rows.map(({ name, before, after, change }) => (
            <tr key={name}>
              <td>{name}</td>
              <Cell reading={before} />
              <Cell reading={after} />
              <td className="number">{change}</td>
            </tr>
          ))}
        </tbody>
      </table>
    </details>
  );
}

function Cell({ reading }: { reading: CounterReading | undefined }) {
  if (!reading) return <td className="muted">not counted</td>;
  const count = formatCounterValue(reading) + (reading.value === null ? "" : " in all");
  return (
    <td>
      {reading.rate !== null && `${formatCounterRate(reading)} `}
      <span className="muted">{[count, ...counterCaveats(reading)].join(" · ")}</span>
    </td>
  );
}
