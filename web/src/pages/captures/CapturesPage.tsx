import { useApi } from "../../api/useApi";
import { allows, useGrant } from "../../api/useGrant";
import { Link, Select } from "../../components/controls";
import { CsvLink } from "../../components/CsvLink";
import { LabelFilter } from "../../components/LabelFilter";
import { Loaded, Notice } from "../../components/states";
import { navigate, useView } from "../../view/navigation";
import { type Catalog, measuredService, selectionOf } from "../../view/selection";
import { CaptureCard, isUnderWay } from "./CaptureCard";
import { CaptureForm } from "./CaptureForm";

export function CapturesPage({ catalog }: { catalog: Catalog }) {
  const view = useView();
  const selection = selectionOf({ ...view, service: measuredService(view.service), type: "" }, catalog);
  const { service, match } = selection;
  const grant = useGrant();
  const mayCapture = allows(grant, "admin", service);
  const query = useApi(
    "captures",
    { service, id: view.capture },
    { poll: true, isUnderWay: ({ captures }) => captures.some(isUnderWay) },
  );
  return (
    <div className="page">
      <section className="card">
        <header className="card-head">
          <h1>Captures</h1>
          <span className="muted">Sample a service closely for a while. Its always-on totals stay as they are.</span>
          <span className="spacer" />
          <CsvLink route="captures" params={{ service }} title={`Captures of ${service}`} />
        </header>
        <div className="toolbar capture-choice">
          <Select
            label="Service"
            value={service}
            options={catalog.services.map(({ name }) => [name, name] as const)}
            onChange={(service) => navigate({ service, match: "", capture: "" })}
          />
          {mayCapture && (
            <LabelFilter
              label="Choose hosts by label"
              selection={selection}
              onChange={(match) => navigate({ match })}
            />
          )}
          {grant && !mayCapture && (
            <span className="muted">Starting a capture takes a token with the scope admin.</span>
          )}
        </div>
        {mayCapture && <CaptureForm key={service} service={service} match={match} />}
      </section>
      <Loaded query={query}>
        {({ captures }) => (
          <>
            {captures.map((capture) => (
              <CaptureCard key={capture.id} capture={capture} isAlone={view.capture !== ""} />
            ))}
            {captures.length === 0 && (
              <Notice icon="info" title={view.capture === "" ? "No captures yet" : "No such capture"}>
                <p className="muted">
                  {view.capture === ""
                    ? "Those of this service will be listed here."
                    : "It has expired or was deleted."}
                </p>
              </Notice>
            )}
            {view.capture !== "" && <Link to={{ capture: "" }}>All captures of {service}</Link>}
          </>
        )}
      </Loaded>
    </div>
  );
}
