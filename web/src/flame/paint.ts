import { fitLabel } from "./labels";
import { type Bar, ROW_CSS_PX, type Rows } from "./layout";

export const LABEL_FONT = '11.5px "Inter Variable", system-ui, sans-serif';

const LABEL_PADDING_CSS_PX = 4;
const MIN_LABELLED_CSS_PX = 28;
const MIN_NOTED_CSS_PX = 100;
/** A note never cuts a name shorter than this. */
const NAME_BEFORE_NOTE_CSS_PX = 180;
/** Narrower bars get no gap beside them, which would hide them. */
const MIN_SPACED_CSS_PX = 3;
/** New pixels cost more than painting them, so the canvas grows in steps, and its parent cuts off the rest. */
const SIZE_STEP_PX = 64;

/** How bars look. Text is asked for only where it has room. */
export interface Look {
  fill: (bar: Bar) => string;
  ink: (bar: Bar) => string;
  label: (bar: Bar) => string;
  /** A figure for the right end of a wide bar. */
  note: (bar: Bar) => string;
}

/** The part of the graph that is scrolled into view. */
export interface Viewport {
  topCssPx: number;
  widthCssPx: number;
  heightCssPx: number;
  devicePxPerCssPx: number;
}

export function paint(context: CanvasRenderingContext2D, rows: Rows, viewport: Viewport, look: Look): void {
  const scale = viewport.devicePxPerCssPx;
  const toDevice = (cssPx: number) => Math.round(cssPx * scale);
  const topOf = (bar: Bar) => bar.row * ROW_CSS_PX - viewport.topCssPx;
  const { canvas } = context;
  const stepped = (cssPx: number) => Math.ceil(toDevice(cssPx) / SIZE_STEP_PX) * SIZE_STEP_PX;
  const [width, height] = [stepped(viewport.widthCssPx), stepped(viewport.heightCssPx)];
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  Object.assign(canvas.style, { width: `${width / scale}px`, height: `${height / scale}px` });
  context.resetTransform();
  context.clearRect(0, 0, width, height);

  const firstRow = Math.max(0, Math.floor(viewport.topCssPx / ROW_CSS_PX));
  const bars = rows.slice(firstRow, Math.ceil((viewport.topCssPx + viewport.heightCssPx) / ROW_CSS_PX)).flat();
  // Setting a colour costs more than filling a rectangle, so each is set once.
  for (const [fill, group] of groupBy(bars, look.fill)) {
    context.fillStyle = fill;
    for (const bar of group) {
      const left = toDevice(bar.leftCssPx);
      const right = toDevice(bar.leftCssPx + bar.widthCssPx - (bar.widthCssPx < MIN_SPACED_CSS_PX ? 0 : 1));
      context.fillRect(left, toDevice(topOf(bar)), Math.max(1, right - left), toDevice(ROW_CSS_PX - 1));
    }
  }

  context.scale(scale, scale);
  context.font = LABEL_FONT;
  const widthOf = characterWidths(context);
  const labelled = bars.filter((bar) => bar.widthCssPx >= MIN_LABELLED_CSS_PX);
  for (const [ink, group] of groupBy(labelled, look.ink)) {
    context.fillStyle = ink;
    for (const bar of group) {
      const [left, baseline] = [Math.round(bar.leftCssPx) + LABEL_PADDING_CSS_PX, topOf(bar) + ROW_CSS_PX - 6];
      const room = bar.widthCssPx - 2 * LABEL_PADDING_CSS_PX;
      const note = bar.widthCssPx >= MIN_NOTED_CSS_PX ? look.note(bar) : "";
      const noteLeft = room - Array.from(note, widthOf).reduce((sum, each) => sum + each, 1);
      const roomBesideNote = noteLeft - 2 * LABEL_PADDING_CSS_PX;
      const name = look.label(bar);
      const beside = note === "" ? undefined : fitLabel(name, roomBesideNote, widthOf);
      if (beside && (roomBesideNote >= NAME_BEFORE_NOTE_CSS_PX || !beside.endsWith("…"))) {
        context.fillText(beside, left, baseline);
        context.fillText(note, left + noteLeft, baseline);
      } else {
        context.fillText(fitLabel(name, room, widthOf), left, baseline);
      }
    }
  }
}

const knownWidths = new Map<string, number>();

/** Summing the widths of characters ignores kerning, and is many times faster than measuring each label. */
function characterWidths(context: CanvasRenderingContext2D): (character: string) => number {
  return (character) => {
    let width = knownWidths.get(character);
    if (width === undefined) knownWidths.set(character, (width = context.measureText(character).width));
    return width;
  };
}

function groupBy(bars: readonly Bar[], keyOf: (bar: Bar) => string): Map<string, Bar[]> {
  const groups = new Map<string, Bar[]>();
  for (const bar of bars) {
    const key = keyOf(bar);
    const group = groups.get(key);
    if (group) group.push(bar);
    else groups.set(key, [bar]);
  }
  return groups;
}
