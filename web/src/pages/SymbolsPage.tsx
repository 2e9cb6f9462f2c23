import type { Answer } from "../api/types";
import { useApi } from "../api/useApi";
import { MAX_BUILDS, useBuilds } from "../api/useBuilds";
import { Select } from "../components/controls";
import { CsvLink } from "../components/CsvLink";
import { LabelFilter } from "../components/LabelFilter";
import { LiveToggle } from "../components/LiveToggle";
import { RangePicker } from "../components/RangePicker";
import { Loaded } from "../components/states";
import { SymbolsCommand } from "../components/SymbolsCommand";
import { formatBareWeight, formatShare, formatWeight } from "../format/quantity";
import { formatDay } from "../format/time";
import { navigate, useView } from "../view/navigation";
import { type Catalog, rangeOfView } from "../view/selection";

const MAX_ROWS = 50;
const VDSO = "[vdso]";
const BYTES = { type: "", unit: "bytes", aggregation: "sum" } as const;
const SYMBOLS = { none: "", stripped: "exported names", names: "names", lines: "names, lines" };

export function SymbolsPage({ catalog }: { catalog: Catalog }) {
  const view = useView();
  const services = catalog.services.filter(({ name }) => view.service === "" || name === view.service);
  const range = rangeOfView(view, { ...catalog, services });
  const { service, type, match } = view;
  const missing = useApi("symbols/missing", { service, type, match, ...range, limit: MAX_ROWS });
  const stored = useBuilds(missing.data?.modules.map(({ build_id }) => build_id) ?? []);
  return (
    <div className="page">
      <div className="toolbar">
        <h1 className="page-title">Symbols</h1>
        <span className="spacer" />
        <Select
          label="Service"
          value={service}
          options={[["", "All"], ...catalog.services.map(({ name }) => [name, name] as const)]}
          onChange={(service) => navigate({ service, type: "", match: "" })}
        />
        {service !== "" && (
          <LabelFilter
            label="Filter by label"
            selection={{ service, type, match, ...range }}
            onChange={(match) => navigate({ match })}
          />
        )}
        <RangePicker label="Time range" range={range} onChange={(range) => navigate(range)} />
        <LiveToggle />
      </div>
      <section className="card" aria-label="Missing symbols">
        <header className="card-head">
          <h2>Missing symbols</h2>
          <span className="muted">An upload names the profiles that are already stored, too.</span>
          <span className="spacer" />
          <CsvLink
            route="symbols/missing"
            params={{ service, type, match, ...range, limit: MAX_ROWS }}
            title="Missing symbols"
          />
        </header>
        <Loaded query={missing}>{(answer) => <MissingTable answer={answer} />}</Loaded>
      </section>
      <section className="card" aria-label="Stored builds">
        <header className="card-head">
          <h2>Stored builds</h2>
          <span className="muted">The {MAX_BUILDS} most recently used.</span>
          <span className="spacer" />
          <CsvLink route="symbols" params={{ limit: MAX_BUILDS }} title="Stored builds" />
        </header>
        <Loaded query={stored}>{(answer) => <BuildTable answer={answer} />}</Loaded>
      </section>
    </div>
  );
}

function MissingTable({ answer }: { answer: Answer<"symbols/missing"> }) {
  if (answer.modules.length === 0) return <p className="notice muted">No frame in this range lacks a name.</p>;
  return (
    <table className="table missing-symbols" aria-label="Missing symbols">
      <thead>
        <tr>
          <th>Module</th>
          <th className="number">Self</th>
          <th className="number">Total</th>
          <th>In</th>
          <th>To name it, give its unstripped binary or its debug file to</th>
        </tr>
      </thead>
      <tbody>
        {answer.modules.map(({ module, build_id, self, total, services }) => (
          <tr key={`${module} ${build_id}`}>
            <td>
              <span className="name ellipsis">{module || "[unknown]"}</span>
              <p className="muted ellipsis">{build_id ?? "no build id"}</p>
            </td>
            <td className="number">
              {formatWeight(self, { ...answer, aggregation: "sum" })}
              <span className="muted share">{formatShare(self, answer.weight)}</span>
            </td>
            <td className="number">{formatShare(total, answer.weight)}</td>
            <td className="ellipsis">{services.join(", ")}</td>
            <td>
              {build_id == null || module === VDSO ? (
                <span className="muted">{adviceFor(module)}</span>
              ) : (
                <SymbolsCommand module={module} />
              )}
            </td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}

/** For frames that no upload can name. */
function adviceFor(module: string): string {
  if (module === "[jit]") return "No upload helps: have the runtime write a perf map.";
  if (module === VDSO)
    return "Nothing to upload: the kernel maps this code into each process, mostly to read the clock.";
  if (module === "[kernel]") return "No upload helps: let the collector read /proc/kallsyms.";
  return "No upload helps: these frames have no build id or no address. Link with -Wl,--build-id.";
}

function BuildTable({ answer: { builds } }: { answer: Answer<"symbols"> }) {
  if (builds.length === 0) return <p className="notice muted">No binary has been uploaded yet.</p>;
  return (
    <table className="table dense builds" aria-label="Stored builds">
      <thead>
        <tr>
          <th>Name</th>
          <th>Build id</th>
          <th>Has</th>
          <th className="number">Size</th>
          <th className="number">Last used</th>
        </tr>
      </thead>
      <tbody>
        {builds.map((build, index) => (
          <tr key={index}>
            <td className="ellipsis">{build.name || <span className="muted">not named</span>}</td>
            <td className="ellipsis">
              <code>{build.build_id}</code>
            </td>
            <td className="ellipsis">
              {[
                build.has_code && `${build.architecture} code`,
                SYMBOLS[build.symbols],
                build.source_bytes > 0 && "sources",
                build.only_for.length > 0 && `only for ${build.only_for.join(" and ")}`,
              ]
                .filter(Boolean)
                .join(", ")}
            </td>
            <td className="number">{formatBareWeight(build.bytes, BYTES)}</td>
            <td className="number">{formatDay(build.last_used)}</td>
          </tr>
        ))}
      </tbody>
    </table>
  );
}
