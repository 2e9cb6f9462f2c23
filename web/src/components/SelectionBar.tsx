import type { ReactNode } from "react";

import { navigate, useView } from "../view/navigation";
import type { Catalog, Selection } from "../view/selection";
import { changeOfService } from "../view/tabs";
import { changeOfType } from "../view/wall";
import { Select } from "./controls";
import { LabelFilter } from "./LabelFilter";
import { SpanChips } from "./SpanChips";

interface Props {
  catalog: Catalog;
  selection: Selection;
  children?: ReactNode;
}

/** Service, type and labels: what every page about one service starts with. */
export function SelectionBar({ catalog, selection, children }: Props) {
  const view = useView();
  const types = catalog.services.find(({ name }) => name === selection.service)?.types ?? [];
  return (
    <div className="toolbar">
      <Select
        label="Service"
        value={selection.service}
        options={catalog.services.map(({ name }) => [name, name] as const)}
        onChange={(service) => navigate(changeOfService(view, service, catalog))}
      />
      <Select
        label="Type"
        value={selection.type}
        options={types.map(({ name }) => [name, name] as const)}
        onChange={(type) => navigate(changeOfType(view, selection.type, type))}
      />
      <LabelFilter
        label="Filter by label"
        selection={{ ...selection, match: view.match }}
        onChange={(match) => navigate({ match })}
      />
      <SpanChips selection={selection} />
      {children}
    </div>
  );
}
