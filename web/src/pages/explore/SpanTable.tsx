import type { KeyboardEvent, ReactNode } from "react";

import type { Answer, Params } from "../../api/types";
import { useApi } from "../../api/useApi";
import { Link } from "../../components/controls";
import { CsvLink } from "../../components/CsvLink";
import { Loaded } from "../../components/states";
import { shortName } from "../../flame/labels";
import { formatSpan } from "../../format/time";
import { navigate } from "../../view/navigation";
import { UNFOCUSED } from "../../view/view";
import { WeightCell } from "./WeightCell";

const MAX_ROWS = 50;
const SPAN_ID_DIGITS = 16;
const ALL_STACKS = { function: "", module: "", ...UNFOCUSED };

/** The costliest spans, of one function if one is chosen. */
export function SpanTable({ params, tabs }: { params: Params<"spans">; tabs: ReactNode }) {
  const query = useApi("spans", { ...params, limit: MAX_ROWS });
  return (
    <>
      <div className="pane-head">
        {tabs}
        <input aria-label="Span or trace id" placeholder="Span or trace id" spellCheck={false} onKeyDown={openId} />
        <CsvLink route="spans" params={{ ...params, limit: MAX_ROWS }} title="Spans" />
      </div>
      <div className="pane scrolling">
        <Loaded query={query}>
          {(list) =>
            list.spans.length === 0 ? (
              <p className="notice muted capitalized">{list.warnings[0] ?? "no span has a sample in this function"}.</p>
            ) : (
              <Spans list={list} inspected={params.function ?? ""} />
            )
          }
        </Loaded>
      </div>
    </>
  );
}

function openId({ key, currentTarget }: KeyboardEvent<HTMLInputElement>): void {
  const id = currentTarget.value.trim();
  if (key !== "Enter" || id === "") return;
  navigate({ ...ALL_STACKS, span: "", trace: "", [id.length > SPAN_ID_DIGITS ? "trace" : "span"]: id });
  currentTarget.value = "";
}

function Spans({ list, inspected }: { list: Answer<"spans">; inspected: string }) {
  const { spans, total } = list;
  return (
    <table className="table dense" aria-label="Spans">
      <thead>
        <tr>
          <th className="ellipsis">{inspected === "" ? "Span" : `Span, by its cost in ${shortName(inspected)}`}</th>
          <th
            className="number weight"
            title={inspected === "" ? "With its share of all spans" : "With its share of the span"}
          >
            Cost
          </th>
        </tr>
      </thead>
      <tbody>
        {spans.map(({ span, trace, weight, whole_weight, from, to, labels, url }) => (
          <tr key={`${trace ?? ""} ${span ?? ""}`} title={formatSpan({ from, to })}>
            <td>
              <div className="span-id">
                <Link className="row-link" to={{ ...ALL_STACKS, ...(span ? { span } : { trace: trace ?? "" }) }}>
                  {span ?? trace}
                </Link>
                <span className="ellipsis muted">{labels.span_name}</span>
                <span className="spacer" />
                {url && (
                  <a href={url} target="_blank" rel="noreferrer">
                    Trace
                  </a>
                )}
              </div>
            </td>
            <WeightCell
              weight={weight}
              heaviest={spans[0]?.weight ?? 0}
              whole={inspected === "" ? total.weight : whole_weight}
              summary={list}
            />
          </tr>
        ))}
      </tbody>
    </table>
  );
}
