import { useMemo } from "react";

import type { Params } from "../../api/types";
import { useApi } from "../../api/useApi";
import { useBuilds } from "../../api/useBuilds";
import { Link, Select } from "../../components/controls";
import { CsvLink } from "../../components/CsvLink";
import { Icon } from "../../components/Icon";
import { QualityLine } from "../../components/QualityLine";
import { Loaded } from "../../components/states";
import { SymbolsCommand } from "../../components/SymbolsCommand";
import { formatShare, formatWeight } from "../../format/quantity";
import { navigate, useView } from "../../view/navigation";
import type { Selection } from "../../view/selection";
import { InstructionListing, SourceListing } from "./listings";
import { type Annotation, marksOf } from "./marks";

export function AnnotationPanel({ selection, name, module }: { selection: Selection; name: string; module: string }) {
  const { process, build_id } = useView();
  const params = { ...selection, function: name, module, process, build_id };
  const query = useApi("annotate", params);
  useBuilds(query.data?.missing.map(({ build_id }) => build_id) ?? []);
  return (
    <div className="pane">
      <Loaded query={query}>{(annotation) => <Annotated annotation={annotation} params={params} />}</Loaded>
    </div>
  );
}

function Annotated({ annotation, params }: { annotation: Annotation; params: Params<"annotate"> }) {
  const module = params.module ?? "";
  const view = useView();
  const marks = useMemo(() => marksOf(annotation, view.at), [annotation, view.at]);
  const { self, total, with_callees, inlined, builds, lines, instructions } = annotation;
  return (
    <>
      <header className="card-head">
        <h2 className="ellipsis" title={annotation.function}>
          {annotation.function} <span className="muted">{module}</span>
        </h2>
        <span className="muted nowrap">
          {formatWeight(self.weight, annotation)} of its own · {formatShare(self.weight, total.weight)} of all
        </span>
        <span className="spacer" />
        {(builds.length > 1 || view.build_id !== "") && (
          <Select
            label="Build"
            value={view.build_id || (builds[0]?.build_id ?? "")}
            options={builds.map(({ build_id, versions, weight }) => [
              build_id,
              `${versions.join(", ") || build_id.slice(0, 12)} · ${weight == null ? "no symbols" : formatWeight(weight, annotation)}`,
            ])}
            onChange={(build_id) => navigate({ build_id, at: "" })}
          />
        )}
        <Link
          className="button quiet small"
          to={{ view: "explore", function: annotation.function, module, process: "", build_id: "", at: "" }}
        >
          <Icon name="fork" />
          Callers and callees
        </Link>
      </header>
      {with_callees && (
        <p className="pane-head muted">
          Shares are of its {formatWeight(with_callees.weight, annotation)} with callees.
          {inlined &&
            inlined.weight > 0 &&
            ` It was inlined in ${formatShare(inlined.weight, with_callees.weight)} of that.`}
        </p>
      )}
      <MissingParts annotation={annotation} />
      <div className={`panes ${lines.length > 0 && instructions.length > 0 ? "halves" : ""}`}>
        {lines.length > 0 && <SourceListing annotation={annotation} marks={marks} />}
        {instructions.length > 0 && <InstructionListing annotation={annotation} marks={marks} />}
      </div>
      <footer className="card-foot">
        <QualityLine summary={annotation} />
        {annotation.may_skid && (
          <span className="muted nowrap" title="They were taken without the hardware's precise sampling.">
            Samples may have skidded to the next instruction
          </span>
        )}
        <span className="spacer" />
        {lines.length > 0 && <CsvLink route="annotate" params={params} title="Lines" text="Lines" />}
        {instructions.length > 0 && (
          <CsvLink
            route="annotate"
            params={{ ...params, table: "instructions" }}
            title="Instructions"
            text="Instructions"
          />
        )}
      </footer>
    </>
  );
}

function MissingParts({ annotation: { missing, builds } }: { annotation: Annotation }) {
  const fixable = missing.filter(({ build_id }) => build_id != null);
  const module = builds.find(({ build_id }) => build_id === fixable[0]?.build_id)?.module;
  if (missing.length === 0) return null;
  return (
    <section className="missing-parts" aria-label="What is missing">
      {missing.map(({ message }) => (
        <p key={message} className="row">
          <Icon name="info" />
          {message}
        </p>
      ))}
      {module !== undefined && <SymbolsCommand module={module} withSources />}
    </section>
  );
}
