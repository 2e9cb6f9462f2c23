import type { Theme } from "../view/theme";
import { FADED_INKS, FILLS, frameColour, inkOn } from "./colours";
import type { Bar } from "./layout";
import type { Look } from "./paint";
import { leadsToMatch, type Matches } from "./search";
import { at, type FlameTree, frameOf, type NodeId } from "./tree";

/** What a kind of graph says about each node through its bar. */
export interface NodeStyle {
  colour: (node: NodeId) => string;
  note: (node: NodeId) => string;
}

export function byModule(tree: FlameTree, theme: Theme, note: NodeStyle["note"]): NodeStyle {
  const colours = new Array<string | undefined>(tree.frames.length);
  return { colour: (node) => (colours[at(tree.frame, node)] ??= frameColour(frameOf(tree, node), theme)), note };
}

/** During a search, matches stand out, the frames that lead to one keep their colour, and the others fade. */
export function lookOf(tree: FlameTree, style: NodeStyle, matches: Matches | undefined, theme: Theme): Look {
  const fills = FILLS[theme];
  const isMatch = (bar: Bar) =>
    bar.role === "frame" && bar.row > 0 && matches?.frames[at(tree.frame, bar.node)] === true;
  const isFaded = (bar: Bar) =>
    bar.role !== "frame" || (matches !== undefined && !leadsToMatch(tree, matches, bar.node));
  function fill(bar: Bar) {
    if (bar.role === "rest") return fills.rest;
    if (isMatch(bar)) return fills.match;
    return isFaded(bar) ? fills.faded : style.colour(bar.node);
  }
  return {
    fill,
    ink: (bar) => (isFaded(bar) && !isMatch(bar) ? FADED_INKS[theme] : inkOn(fill(bar))),
    label: (bar) => (bar.role === "rest" ? "smaller frames" : frameOf(tree, bar.node).name),
    note: (bar) => (bar.role === "frame" ? style.note(bar.node) : ""),
  };
}
