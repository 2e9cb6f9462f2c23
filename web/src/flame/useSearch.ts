import { useMemo } from "react";

import type { Params } from "../api/types";
import { useApi } from "../api/useApi";
import { useSettled } from "../components/useSettled";
import { formatShare } from "../format/quantity";
import { useView } from "../view/navigation";
import { findMatches, literalPattern, searchPattern } from "./search";
import { type FlameTree, lacksDetail } from "./tree";

/** The stacks of a flame graph, or of one side of a diff. */
export interface Searched {
  params: Params<"flamegraph">;
  tree: FlameTree;
  /** What the matched share is a share of. */
  totalWeight: number;
}

export interface Search {
  pattern: RegExp | undefined;
  /** For each of the searched: its matched share, and whether some of that lies in frames that were trimmed. */
  results: { share: string; hasTrimmedMatches: boolean }[];
}

/**
 * Searches one or two trees. Matches may hide in what was trimmed, so the server counts them. Until it has, a share
 * is a lower bound. `frames` are those on the screen.
 */
export function useSearch(searched: readonly Searched[], frames: FlameTree["frames"] | undefined): Search {
  const { search } = useView();
  const [first, second] = searched;
  const trees = useMemo(() => [first?.tree, second?.tree].filter((tree) => !!tree), [first?.tree, second?.tree]);
  const isTrimmed = useMemo(() => trees.map((tree) => lacksDetail(tree, [])), [trees]);
  const asked = searched.map(({ params }, index) => (isTrimmed[index] ? params : undefined));

  // Text that occurs in a name is taken literally, even if only a trimmed frame has that name.
  const literal = useMemo(() => literalPattern(search), [search]);
  const guess = useMemo(() => searchPattern(search, frames ?? []), [search, frames]);
  const literalAnswers = useMatched(asked, guess && guess.source !== literal.source ? literal : undefined);
  const pattern = literalAnswers.some((answer) => answer?.matched?.weight) ? literal : guess;

  const answers = useMatched(asked, pattern);
  const seen = useMemo(() => trees.map((tree) => (pattern ? findMatches(tree, pattern).weight : 0)), [trees, pattern]);
  const results = searched.map(({ totalWeight }, index) => {
    const [answer, seenWeight] = [answers[index], seen[index] ?? 0];
    const share = answer?.matched
      ? formatShare(answer.matched.weight, answer.total.weight)
      : `${isTrimmed[index] ? "≥ " : ""}${formatShare(seenWeight, totalWeight)}`;
    return { share, hasTrimmedMatches: (answer?.matched?.weight ?? 0) > seenWeight };
  });
  return { pattern, results };
}

function useMatched([first, second]: readonly (Params<"flamegraph"> | undefined)[], pattern: RegExp | undefined) {
  const search = pattern ? `(?i)${pattern.source}` : "";
  const isDue = useSettled(search) === search && search !== "";
  return [useSearchAnswer(first, search, isDue), useSearchAnswer(second, search, isDue)];
}

function useSearchAnswer(params: Params<"flamegraph"> | undefined, search: string, isDue: boolean) {
  const options = { enabled: isDue && !!params, keepsWhile: () => false };
  return useApi("flamegraph", { service: "", ...params, search, max_nodes: 1 }, options).data;
}
