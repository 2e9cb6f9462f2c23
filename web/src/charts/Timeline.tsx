import "uplot/dist/uPlot.min.css";

import { type PointerEvent, type ReactNode, useLayoutEffect, useMemo, useRef, useState } from "react";
import { createPortal } from "react-dom";
import uPlot from "uplot";

import { Swatch } from "../components/FunctionName";
import { type ClientPoint, Tooltip } from "../components/Tooltip";
import { useSize } from "../components/useSize";
import { formatCost } from "../format/cost";
import { formatSpan, type Span } from "../format/time";
import { type Theme, useTheme } from "../view/theme";
import { plotOptions, seriesColours } from "./plot";
import { arrivingFrom, inLanes, peakOf, type Rates, snapToSteps, stackedColumns, stepsOf, sum } from "./steps";

/** A shorter drag is a click that slipped. */
const MIN_DRAG_CSS_PX = 4;
const LANE_CSS_PX = 24;

export interface Marker {
  time: number;
  flag: ReactNode;
}

interface Props {
  label: string;
  timeline: Rates;
  markers?: readonly Marker[];
  /** The axis reaches at least this rate, so that two timelines can share a scale. */
  minTopRate?: number;
  onSelect: (span: Span) => void;
}

/** Names and colours of a timeline's series, for the plot and for a legend. */
export function seriesOf(timeline: Rates, theme: Theme) {
  return timeline.series.map(({ value, other }, index) => ({
    value: other ? undefined : (value ?? ""),
    name: other ? "others" : (value ?? "") || "(none)",
    ...seriesColours(other ? undefined : index, theme),
  }));
}

export function Timeline({ label, timeline, markers = [], minTopRate = 0, onSelect }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const { widthCssPx, heightCssPx } = useSize(box);
  const theme = useTheme();
  const steps = useMemo(() => stepsOf(timeline), [timeline]);
  const series = useMemo(() => seriesOf(timeline, theme), [timeline, theme]);
  const [overlay] = useState(() => Object.assign(document.createElement("div"), { className: "timeline-overlay" }));
  const [pointer, setPointer] = useState<ClientPoint & { time: number }>();
  const [dragStart, setDragStart] = useState<typeof pointer>();
  const { from, to } = timeline.range;

  const plot = useRef<uPlot>(undefined);
  const isMeasured = widthCssPx > 0;
  useLayoutEffect(() => {
    if (!box.current || !isMeasured) return;
    const [times, ...tops] = stackedColumns(steps, series.length);
    const options = plotOptions(series.toReversed(), timeline.rate_unit, Math.max(minTopRate, peakOf(steps)), theme);
    // The overlay outlives the plot, so that a refresh ends no drag and takes no focus from a marker.
    const placeOverlay = ({ over }: uPlot) => {
      const { left, top, width, height } = over.style;
      Object.assign(overlay.style, { left, top, width, height });
    };
    const drawn = new uPlot(
      {
        ...options,
        width: box.current.clientWidth,
        height: box.current.clientHeight,
        scales: { ...options.scales, x: { range: [from, to] } },
        hooks: { setSize: [placeOverlay] },
      },
      [times, ...tops.toReversed()],
      box.current,
    );
    plot.current = drawn;
    if (!overlay.isConnected) box.current.append(overlay);
    return () => drawn.destroy();
  }, [steps, series, timeline, from, to, minTopRate, theme, isMeasured, overlay]);
  useLayoutEffect(() => {
    if (isMeasured) plot.current?.setSize({ width: widthCssPx, height: heightCssPx });
  }, [isMeasured, widthCssPx, heightCssPx]);

  function locate({ clientX, clientY, currentTarget }: PointerEvent) {
    const { left, width } = currentTarget.getBoundingClientRect();
    return { clientX, clientY, time: from + (to - from) * Math.min(1, Math.max(0, (clientX - left) / width)) };
  }

  const windowSeconds = timeline.quality.duration_ms / 1000 / Math.max(1, timeline.quality.profiles);
  const dragged =
    dragStart && pointer && Math.abs(pointer.clientX - dragStart.clientX) >= MIN_DRAG_CSS_PX
      ? snapToSteps(
          steps,
          { from: Math.min(dragStart.time, pointer.time), to: Math.max(dragStart.time, pointer.time) },
          windowSeconds,
        )
      : undefined;
  const hovered = pointer && steps.findLast((step) => step.from <= pointer.time);
  const shaded = dragged ?? hovered;
  const arriving = arrivingFrom(timeline);
  const formatRate = (rate: number) => formatCost(rate, timeline.rate_unit);
  const percent = (seconds: number) => `${(100 * seconds) / (to - from)}%`;

  return (
    <div ref={box} className="timeline" role="group" aria-label={label}>
      {createPortal(
        <>
          <div
            className="timeline-surface"
            onPointerDown={(event) => {
              if (event.button !== 0) return;
              event.currentTarget.setPointerCapture(event.pointerId);
              setDragStart(locate(event));
            }}
            onPointerMove={(event) => setPointer(locate(event))}
            onPointerUp={() => dragged && onSelect(dragged)}
            onLostPointerCapture={() => setDragStart(undefined)}
            onPointerLeave={() => setPointer(undefined)}
          />
          {arriving < to && <div className="timeline-arriving" style={{ left: percent(arriving - from) }} />}
          {shaded && (
            <div
              className="timeline-shade"
              style={{ left: percent(shaded.from - from), width: percent(shaded.to - shaded.from) }}
            />
          )}
          {inLanes(markers, timeline.range).map(({ time, flag, lane }, index) => (
            <div
              key={index}
              className={`timeline-marker ${time - from > 0.9 * (to - from) ? "late" : ""}`}
              style={{ left: percent(time - from), paddingTop: lane * LANE_CSS_PX }}
            >
              {flag}
            </div>
          ))}
        </>,
        overlay,
      )}
      {pointer && shaded && (
        <Tooltip at={pointer}>
          <p className="muted">
            {formatSpan(shaded)}
            {shaded.to > arriving && ", still arriving"}
          </p>
          {!dragged && hovered && (
            <>
              <p className="tooltip-name">{hovered.hasData ? formatRate(sum(hovered.rates)) : "No data"}</p>
              {series.length > 1 &&
                series.map(({ name, line }, index) => (
                  <p key={index} className="tooltip-series">
                    <Swatch colour={line} />
                    <span className="ellipsis">{name}</span>
                    {formatRate(hovered.rates[index] ?? 0)}
                  </p>
                ))}
            </>
          )}
        </Tooltip>
      )}
    </div>
  );
}
