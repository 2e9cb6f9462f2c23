import { RetryButton } from "../components/states";
import type { ZoomableTree } from "./useZoomableTree";

/** Says that the frames which a zoom needs are on their way, or why they did not come. */
export function DetailState({ zoomable }: { zoomable: ZoomableTree<"flamegraph"> | ZoomableTree<"diff"> }) {
  if (zoomable.isLoadingDetail) return <span className="spinner" role="status" aria-label="Loading detail" />;
  return (
    zoomable.detailError && (
      <>
        <span className="warning ellipsis" role="alert">
          Could not zoom: {zoomable.detailError.message}
        </span>
        <RetryButton />
      </>
    )
  );
}
