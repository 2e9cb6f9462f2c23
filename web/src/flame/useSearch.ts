import { useMemo } from "react";

import type { Params } from "../api/types";
import { useApi } from "../api/useApi";
import { useSettled } from "../components/useSettled";
import { formatShare } from "../format/quantity";
import { useView } from "../view/navigation";
import { findMatches, type Found, listMatches, literalPattern, searchPattern } from "./search";
import { type FlameTree, lacksDetail, profileTree } from "./tree";

/** Room for the ways to several thousand matches. Beyond that, the server sends a sample of them. */
const MAX_NODES = 65_536;

/** The stacks of a flame graph, or of one side of a diff. */
export interface Searched {
  params: Params<"flamegraph">;
  tree: FlameTree;
  /** What the matched share is a share of. */
  totalWeight: number;
}

export interface Search {
  pattern: RegExp | undefined;
  /** For each of the searched: its matched share, and the stacks that lead to a match if it was trimmed. */
  results: { share: string; matchTree: FlameTree | undefined }[];
  found: readonly Found[];
  /** Whether there may be more than `found`. */
  isPartial: boolean;
}

/**
 * Searches one or two trees. Matches may hide in what was trimmed, so the server finds them. Until it has, a share
 * and a count are lower bounds. `frames` are those on the screen.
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
  const [firstAnswer, secondAnswer] = answers;
  const matchTrees = useMemo(
    () => [firstAnswer, secondAnswer].map((answer) => answer && profileTree(answer)),
    [firstAnswer, secondAnswer],
  );
  const found = useMemo(
    () =>
      pattern
        ? listMatches(
            trees.map((tree, index) => matchTrees[index] ?? tree),
            pattern,
          )
        : [],
    [trees, matchTrees, pattern],
  );
  const isPartial = isTrimmed.some((is, index) => is && answers[index]?.quality.thinned_weight !== 0);
  const seen = useMemo(() => trees.map((tree) => (pattern ? findMatches(tree, pattern).weight : 0)), [trees, pattern]);
  const results = searched.map(({ totalWeight }, index) => {
    const [answer, seenWeight] = [answers[index], seen[index] ?? 0];
    const share = answer?.matched
      ? formatShare(answer.matched.weight, answer.total.weight)
      : `${isTrimmed[index] ? "≥ " : ""}${formatShare(seenWeight, totalWeight)}`;
    return { share, matchTree: matchTrees[index] };
  });
  return { pattern, results, found, isPartial };
}

function useMatched([first, second]: readonly (Params<"flamegraph"> | undefined)[], pattern: RegExp | undefined) {
  const search = pattern ? `(?i)${pattern.source}` : "";
  const isDue = useSettled(search) === search && search !== "";
  return [useSearchAnswer(first, search, isDue), useSearchAnswer(second, search, isDue)];
}

function useSearchAnswer(params: Params<"flamegraph"> | undefined, search: string, isDue: boolean) {
  const options = { enabled: isDue && !!params, keepsWhile: () => false };
  return useApi("flamegraph", { service: "", ...params, search, only_matches: true, max_nodes: MAX_NODES }, options)
    .data;
}
