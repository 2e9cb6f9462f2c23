import {
  type KeyboardEvent,
  type MouseEvent,
  type ReactNode,
  useEffectEvent,
  useLayoutEffect,
  useMemo,
  useRef,
  useState,
} from "react";

import { type ClientPoint, Tooltip } from "../components/Tooltip";
import { useSize } from "../components/useSize";
import { useTheme } from "../view/theme";
import { runtimeWorkOf } from "./colours";
import { type Bar, barAt, barOf, type Direction, layOut, neighbour, ROW_CSS_PX } from "./layout";
import { lookOf, type NodeStyle } from "./look";
import { paint } from "./paint";
import type { FramePath } from "./path";
import { findMatches } from "./search";
import { at, type FlameTree, follow, frameOf, type NodeId, pathTo } from "./tree";

const ARROWS: Partial<Record<string, Direction>> = {
  ArrowUp: "up",
  ArrowDown: "down",
  ArrowLeft: "left",
  ArrowRight: "right",
};

/** How many rows stay in view above a focused frame, or below a landmark. */
const CONTEXT_ROWS = 3;

interface Props {
  label: string;
  tree: FlameTree;
  nodeStyle: NodeStyle;
  focus: FramePath;
  search: RegExp | undefined;
  /** The stacks that lead to the search's matches, if `tree` lacks some. */
  matchTree?: FlameTree;
  /** A row to scroll into view while nothing is in focus. */
  landmarkRow?: number;
  onFocus: (path: FramePath) => void;
  /** Asked for by the F key or a click with Alt. */
  onInspect: (node: NodeId) => void;
  /** The figures for a node's tooltip. */
  describe: (node: NodeId) => ReactNode;
}

/** The pointer marks a place and the keyboard a path, so that either outlives a change of the tree. */
type Cursor = ClientPoint & ({ by: "pointer"; x: number; y: number } | { by: "keyboard"; path: FramePath });

/** The canvas covers only the rows in view, and the cursor is an element above it, so hovering paints nothing. */
export function FlameGraph(props: Props) {
  const { label, tree, nodeStyle, focus, search, matchTree, landmarkRow = 0, onFocus, onInspect, describe } = props;
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const size = useSize(scroller);
  const theme = useTheme();
  const [cursor, setCursor] = useState<Cursor>();

  const focusNode = useMemo(() => follow(tree, focus), [tree, focus]);
  const rows = useMemo(() => layOut(tree, focusNode, size.widthCssPx), [tree, focusNode, size.widthCssPx]);
  const matches = useMemo(() => search && findMatches(tree, search, matchTree), [tree, search, matchTree]);
  const look = useMemo(() => lookOf(tree, nodeStyle, matches, theme), [tree, nodeStyle, matches, theme]);

  const focusRow = at(tree.depth, focusNode);
  const isMeasured = size.widthCssPx > 0;
  // A landmark that moves in a refresh must not scroll the graph from under the reader.
  const topRowAtRoot = useEffectEvent(() => landmarkRow + 1 + CONTEXT_ROWS - Math.floor(size.heightCssPx / ROW_CSS_PX));
  useLayoutEffect(() => {
    if (isMeasured)
      scroller.current?.scrollTo({ top: (focusRow > 0 ? focusRow - CONTEXT_ROWS : topRowAtRoot()) * ROW_CSS_PX });
  }, [focusRow, isMeasured]);

  useLayoutEffect(() => {
    const [element, context] = [scroller.current, canvas.current?.getContext("2d")];
    if (!element || !context) return;
    let paintedTop: number | undefined;
    const repaint = () => {
      if (paintedTop === element.scrollTop) return;
      paintedTop = element.scrollTop;
      paint(context, rows, { ...size, topCssPx: paintedTop, devicePxPerCssPx: devicePixelRatio }, look);
    };
    repaint();
    element.addEventListener("scroll", repaint, { passive: true });
    return () => element.removeEventListener("scroll", repaint);
  }, [rows, size, look]);

  const marked =
    cursor && (cursor.by === "pointer" ? barAt(rows, cursor) : barOf(rows, tree, follow(tree, cursor.path)));

  function pointerCursor({ clientX, clientY, currentTarget }: MouseEvent) {
    const box = currentTarget.getBoundingClientRect();
    return { by: "pointer" as const, clientX, clientY, x: clientX - box.left, y: clientY - box.top };
  }

  function onClick(event: MouseEvent) {
    const bar = barAt(rows, pointerCursor(event));
    if (!bar) return;
    setCursor(undefined);
    if (event.altKey) onInspect(bar.node);
    else onFocus(pathTo(tree, bar.node));
  }

  function moveTo(bar: Bar | undefined) {
    const element = scroller.current;
    if (!bar || !element) return;
    const bottom = (bar.row + 1) * ROW_CSS_PX;
    element.scrollTo({ top: Math.min(bottom - ROW_CSS_PX, Math.max(element.scrollTop, bottom - size.heightCssPx)) });
    const box = element.getBoundingClientRect();
    const point = { clientX: box.left + bar.leftCssPx, clientY: box.top + bottom - element.scrollTop };
    setCursor({ by: "keyboard", path: pathTo(tree, bar.node), ...point });
  }

  function onKeyDown(event: KeyboardEvent) {
    const from = marked && marked.role !== "rest" ? marked : barOf(rows, tree, focusNode);
    if (!from || event.ctrlKey || event.metaKey || event.altKey) return;
    const direction = ARROWS[event.key];
    if (direction) moveTo(neighbour(rows, tree, from, direction) ?? from);
    else if (event.key === "Enter" || event.key === " ") onFocus(pathTo(tree, from.node));
    else if (event.key === "Backspace") onFocus(focus.slice(0, Math.max(0, focusRow - 1)));
    else if (event.key === "Escape") onFocus([]);
    else if (event.key.toLowerCase() === "f") onInspect(from.node);
    else return;
    if (!direction) setCursor(undefined);
    event.preventDefault();
  }

  const details = marked && <BarDetails tree={tree} bar={marked} describe={describe} />;
  return (
    <div className="flame">
      <div
        ref={scroller}
        className="flame-scroller"
        role="application"
        aria-label={label}
        aria-description="Arrow keys move between frames, Enter zooms in, Backspace and Escape zoom out"
        tabIndex={0}
        onKeyDown={onKeyDown}
        onBlur={() => setCursor(undefined)}
        onWheel={() => setCursor(undefined)}
      >
        <div
          className="flame-rows"
          style={{ height: Math.max(size.heightCssPx, rows.length * ROW_CSS_PX) }}
          onMouseMove={(event) => setCursor(pointerCursor(event))}
          onMouseLeave={() => setCursor(undefined)}
          onClick={onClick}
        >
          <div className="flame-window" style={{ height: size.heightCssPx }}>
            <canvas ref={canvas} />
          </div>
          {marked && (
            <div
              className="flame-cursor"
              style={{
                transform: `translate(${Math.round(marked.leftCssPx)}px, ${marked.row * ROW_CSS_PX}px)`,
                width: Math.max(2, marked.widthCssPx - 1),
                height: ROW_CSS_PX - 1,
              }}
            />
          )}
        </div>
      </div>
      {details && <Tooltip at={cursor}>{details}</Tooltip>}
      <div className="visually-hidden" aria-live="polite">
        {cursor?.by === "keyboard" && details}
      </div>
    </div>
  );
}

const KIND_NAMES = { function: "", kernel: "kernel", jit: "JIT", unnamed: "no symbol", thread: "thread", marker: "" };

function BarDetails({ tree, bar, describe }: Pick<Props, "tree" | "describe"> & { bar: Bar }) {
  const frame = frameOf(tree, bar.node);
  const { name, module, kind } = frame;
  if (bar.role === "rest") {
    return <p className="muted">Frames too narrow to draw. Zoom in on their caller to see them.</p>;
  }
  return (
    <>
      <p className="tooltip-name">{name}</p>
      <p className="muted">{[module, runtimeWorkOf(frame)?.title ?? KIND_NAMES[kind]].filter(Boolean).join(" · ")}</p>
      {bar.role === "ancestor" ? <p className="muted">Click to zoom out to here</p> : describe(bar.node)}
    </>
  );
}
