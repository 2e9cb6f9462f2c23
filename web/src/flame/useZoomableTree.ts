import { useMemo } from "react";

import type { Answer, Params } from "../api/types";
import { type Query, useApi } from "../api/useApi";
import { focusParams, type FramePath, readPath, startsWith } from "./path";
import { type FlameTree, lacksDetail } from "./tree";

/** More than a wide screen can show at once, so that most zooms need no request. */
const MAX_NODES = 8192;

export interface Graph<Name extends "flamegraph" | "diff"> {
  answer: Answer<Name>;
  tree: FlameTree;
}

export interface ZoomableTree<Name extends "flamegraph" | "diff"> {
  query: Query<Name>;
  whole: Graph<Name> | undefined;
  /** The tree that has most to say about the focus. */
  shown: Graph<Name> | undefined;
  isLoadingDetail: boolean;
  detailError: Error | null;
}

/** Zooms at once within the tree at hand, and asks for what the server trimmed from that part. */
export function useZoomableTree<Name extends "flamegraph" | "diff">(
  route: Name,
  params: Params<Name>,
  focus: FramePath,
  treeOf: (answer: Answer<Name>) => FlameTree,
): ZoomableTree<Name> {
  const sized = { ...params, max_nodes: MAX_NODES };
  const query = useApi(route, sized);
  const whole = useGraph(query.data, treeOf);
  const needsDetail = useMemo(() => !!whole && focus.length > 0 && lacksDetail(whole.tree, focus), [whole, focus]);
  const detailQuery = useApi(
    route,
    { ...sized, ...focusParams(focus) },
    {
      enabled: needsDetail,
      // The detail of a caller serves until this one arrives; that of another branch or selection does not.
      keepsWhile: (earlier) => {
        const { focus: names, focus_modules, ...others } = earlier as Partial<ReturnType<typeof focusParams>>;
        return (
          JSON.stringify(others) === JSON.stringify(sized) &&
          !!names &&
          startsWith(focus, readPath(names, focus_modules))
        );
      },
    },
  );
  const detail = useGraph(needsDetail ? detailQuery.data : undefined, treeOf);
  const isLoadingDetail = needsDetail && (detailQuery.isPending || detailQuery.isPlaceholderData);
  const detailError = needsDetail && !detail ? detailQuery.error : null;
  // A detail whose path is not in the data is an empty tree.
  const shown = detail && detail.tree.parent.length > 1 ? detail : whole;
  return { query, whole, shown, isLoadingDetail, detailError };
}

function useGraph<Data>(answer: Data | undefined, treeOf: (answer: Data) => FlameTree) {
  return useMemo(() => (answer === undefined ? undefined : { answer, tree: treeOf(answer) }), [answer, treeOf]);
}
