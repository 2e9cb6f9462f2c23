import type uPlot from "uplot";

import { formatBareCost, isOfBytes } from "../format/cost";
import { formatClock, formatDay } from "../format/time";
import type { Theme } from "../view/theme";

const AXIS_FONT = '11px "Inter Variable", system-ui, sans-serif';
const INKS = { light: { text: "#5d616b", grid: "#e9eaee" }, dark: { text: "#a3a7b2", grid: "#282a31" } };
const SERIES_HUES = [255, 55, 175, 330, 100, 290, 215, 20, 140];
const BYTE_TICKS = Array.from({ length: 64 }, (_, power) => 2 ** power);

export interface SeriesColours {
  line: string;
  area: string;
}

/** With no index, grey: for the series that sums the rest. */
export function seriesColours(index: number | undefined, theme: Theme): SeriesColours {
  const hue = SERIES_HUES[(index ?? 0) % SERIES_HUES.length] ?? 0;
  const colour = (lightness: number, chroma: number) =>
    `oklch(${lightness} ${index === undefined ? 0 : chroma} ${hue})`;
  return theme === "light"
    ? { line: colour(0.6, 0.15), area: colour(0.93, 0.035) }
    : { line: colour(0.74, 0.13), area: colour(0.34, 0.055) };
}

/** Draws only. The pointer is handled by an element laid over the plot. Series are given from the top down. */
export function plotOptions(colours: readonly SeriesColours[], unit: string, topRate: number, theme: Theme) {
  const axis = { font: AXIS_FONT, stroke: INKS[theme].text, ticks: { show: false }, gap: 4 };
  return {
    legend: { show: false },
    cursor: { show: false },
    padding: [8, 26, 0, 0],
    scales: { y: { range: [0, topRate > 0 ? topRate * 1.12 : 1] } },
    series: [
      {},
      ...colours.map(({ line, area }) => ({ stroke: line, fill: area, width: 1.5, points: { show: false } })),
    ],
    axes: [
      {
        ...axis,
        size: 22,
        space: 90,
        grid: { show: false },
        values: (_plot, times, _axis, _space, step) => times.map((time) => timeTick(time, step)),
      },
      {
        ...axis,
        size: unit === "cores" ? 50 : 64,
        space: 15,
        grid: { stroke: INKS[theme].grid, width: 1 },
        ...(isOfBytes(unit) && { incrs: BYTE_TICKS }),
        values: (_plot, rates) => rates.map((rate) => (topRate > 0 ? formatBareCost(rate, unit) : "")),
      },
    ],
  } satisfies Partial<uPlot.Options>;
}

function timeTick(time: number, stepSeconds: number): string {
  const isMidnight = formatClock(time, true) === "00:00:00";
  return isMidnight || stepSeconds >= 86400 ? formatDay(time) : formatClock(time, stepSeconds < 60);
}
