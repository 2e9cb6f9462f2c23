import type { Summary } from "../api/types";
import { Icon } from "./Icon";
import { Popover } from "./Popover";
import { qualityFigures } from "./qualityFigures";

/** How far an answer can be trusted: one line, with the figures behind it on demand. */
export function QualityLine({ summary, of }: { summary: Summary; of?: string }) {
  const { quality, warnings } = summary;
  return (
    <Popover
      label={`Quality of the ${of?.toLowerCase() ?? "data"}`}
      className={`quality ${warnings.length > 0 ? "warned" : ""}`}
      button={
        <>
          <Icon name={warnings.length > 0 ? "alert" : "info"} />
          <span className="ellipsis">
            {of && `${of}: `}
            {[...warnings, quality.statement].join(" · ")}
          </span>
        </>
      }
    >
      {() => (
        <div className="prose">
          {[...warnings, quality.statement].map((line) => (
            <p key={line}>{line}</p>
          ))}
          <Figures rows={qualityFigures(summary)} />
        </div>
      )}
    </Popover>
  );
}

/** Names and their values. A row with no value is left out. */
export function Figures({ rows }: { rows: readonly (readonly [name: string, value: string | false | undefined])[] }) {
  return (
    <dl className="figures">
      {rows.map(
        ([name, value]) =>
          value && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
