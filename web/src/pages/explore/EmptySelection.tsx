import type { Summary } from "../../api/types";
import { Link } from "../../components/controls";
import { Notice } from "../../components/states";
import { formatSpan } from "../../format/time";
import { useView } from "../../view/navigation";
import { rangeOf } from "../../view/range";
import type { Catalog, Selection } from "../../view/selection";
import { DEFAULT_VIEW } from "../../view/view";

interface Props {
  catalog: Catalog;
  selection: Selection;
  summary: Summary;
}

/** Finds the part of a selection that left it empty, and offers to change that part. */
export function EmptySelection({ catalog, selection, summary: { nearest, warnings } }: Props) {
  const { service, type, match, span, trace } = selection;
  const view = useView();
  const types = catalog.services.find(({ name }) => name === service)?.types.map(({ name }) => name);
  if (nearest) {
    return (
      <Notice icon="clock" title="No data in this time range">
        <p>The nearest profiles of this selection are from {formatSpan(nearest)}.</p>
        <Link className="button primary" to={{ ...rangeOf(nearest), live: false }}>
          Go to the nearest data
        </Link>
      </Notice>
    );
  }
  if (!types) {
    return (
      <Notice icon="search" title="No such service">
        <p>Nothing has reported as “{service}”, or its data has passed its retention.</p>
        <Link className="button primary" to={DEFAULT_VIEW}>
          See all services
        </Link>
      </Notice>
    );
  }
  if (!types.includes(type)) {
    return (
      <Notice icon="search" title={`No profiles of type ${type}`}>
        <p>This service reports {types.join(", ")}.</p>
        <Link className="button primary" to={{ type: "" }}>
          Show what it has
        </Link>
      </Notice>
    );
  }
  if (span || trace) {
    return (
      <Notice icon="search" title={`No samples of this ${span ? "span" : "trace"}`}>
        <p className="capitalized">{warnings[0]}.</p>
        <Link className="button primary" to={{ span: "", trace: "" }}>
          Show all samples
        </Link>
      </Notice>
    );
  }
  if (match !== view.match) {
    return (
      <Notice icon="filter" title="No threads at work">
        <p>Idle threads are hidden, and the selection has no others.</p>
        <Link className="button primary" to={{ idle: true }}>
          Show idle threads
        </Link>
      </Notice>
    );
  }
  return match === "" ? (
    <Notice icon="clock" title="No samples">
      <p>The service reported, but did no work that was sampled in this range.</p>
      <Link className="button primary" to={{ from: "now-24h", to: "now" }}>
        Look at the last day
      </Link>
    </Notice>
  ) : (
    <Notice icon="filter" title="No profiles have these labels">
      <p>Nothing of this service matches {match}, at any time.</p>
      <Link className="button primary" to={{ match: "" }}>
        Remove the filters
      </Link>
    </Notice>
  );
}
