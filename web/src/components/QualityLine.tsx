import type { Summary } from "../api/types";
import { formatNumber, formatShare, formatWeight, isCpuTime } from "../format/quantity";
import { formatDuration, formatSpan } from "../format/time";
import { Icon } from "./Icon";
import { Popover } from "./Popover";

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

function qualityFigures(summary: Summary) {
  const { quality, range, total } = summary;
  const share = (weight: number) => formatShare(weight, total.weight);
  return [
    ["Range covered", formatSpan(range)],
    ["Resolution", formatDuration(range.resolution_seconds)],
    ["Profiles", formatNumber(quality.profiles)],
    ["Hosts", quality.hosts > 0 && formatNumber(quality.hosts)],
    ["Samples", total.samples == null ? "not counted by the source" : formatNumber(total.samples)],
    ["Samples lost by the kernel", formatNumber(quality.lost_samples)],
    ["Times sampling was throttled", formatNumber(quality.throttles)],
    ["In stacks that were cut off", share(quality.truncated_weight)],
    ["In code with no symbols", share(quality.unnamed_weight)],
    ["Estimated from cycles", share(quality.estimated_weight)],
    ["Stored under [other]", share(quality.other_weight)],
    [
      "CPU time charged by the kernel",
      isCpuTime(summary) &&
        quality.charged_ns > 0 &&
        `${formatWeight(quality.charged_ns, summary)}, ${formatShare(quality.charged_weight, quality.charged_ns)} sampled`,
    ],
  ] as const;
}
