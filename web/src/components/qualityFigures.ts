import type { Summary } from "../api/types";
import { formatNumber, formatShare, formatWeight, isCpuTime, type Measure } from "../format/quantity";
import { formatDuration, formatSpan } from "../format/time";

/** The rows behind a quality line. One that does not apply has no value. */
export function qualityFigures(summary: Pick<Summary, "quality" | "range" | "total"> & Measure) {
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
    ["In rare stacks that are thinned", share(quality.thinned_weight)],
    // Only what release 0.1.0 stored has any.
    ["Stored under [other]", quality.other_weight > 0 && share(quality.other_weight)],
    [
      "CPU time charged by the kernel",
      isCpuTime(summary) &&
        quality.charged_ns > 0 &&
        `${formatWeight(quality.charged_ns, summary)}, ${formatShare(quality.charged_weight, quality.charged_ns)} sampled`,
    ],
  ] as const;
}
