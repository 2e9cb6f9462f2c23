import { Link } from "../../components/controls";
import { useView } from "../../view/navigation";
import type { Catalog, Selection } from "../../view/selection";
import { changeOfType, WALL } from "../../view/wall";

/** Where Go starts a goroutine, a thread or its scheduler. */
const GO_ROOT = /^runtime\.(goexit|mstart|mcall)\b/;
const GO_WAITS = ["mutex_duration", "block_duration"];

interface Props {
  catalog: Catalog;
  selection: Selection;
  frames: readonly { name: string }[];
}

export function GoroutineNote({ catalog, selection: { service, type }, frames }: Props) {
  const view = useView();
  if (type !== WALL || !frames.some(({ name }) => GO_ROOT.test(name))) return null;
  const types = catalog.services.find(({ name }) => name === service)?.types ?? [];
  const reported = GO_WAITS.filter((wait) => types.some(({ name }) => name === wait));
  return (
    <p className="source-note muted" role="note">
      In Go, goroutines wait without their threads, so most of their waits are not here. See Go's mutex and block
      profiles
      {reported.length === 0 ? ", which the collector can scrape" : ":"}
      {reported.map((wait) => (
        <span key={wait}>
          {" "}
          <Link to={changeOfType(view, type, wait)}>{wait}</Link>
        </span>
      ))}
      .
    </p>
  );
}
