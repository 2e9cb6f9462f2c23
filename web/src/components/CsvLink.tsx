import { apiUrl } from "../api/client";
import type { Params, Route } from "../api/types";
import { Icon } from "./Icon";

type TableRoute = { [Name in Route]: "csv" extends FormatOf<Params<Name>> ? Name : never }[Route];
type FormatOf<Query> = Query extends { format?: infer Format } ? Format : never;

/** The most that `top`, `fleet/top` and `compare` all take: a file is for more rows than a page shows. */
export const MAX_CSV_ROWS = 10_000;

export function csvUrl<Name extends TableRoute>(route: Name, params: Params<Name>): string {
  return apiUrl(route, { ...params, format: "csv" });
}

interface Props<Name extends TableRoute> {
  route: Name;
  params: Params<Name>;
  /** What the table holds. It also names the file. */
  title: string;
  text?: string;
}

export function CsvLink<Name extends TableRoute>({ route, params, title, text = "CSV" }: Props<Name>) {
  return (
    <a
      className="button quiet small"
      href={csvUrl(route, params)}
      download={`${title.toLowerCase().replaceAll(" ", "-")}.csv`}
      title={`${title} as CSV`}
    >
      <Icon name="download" />
      {text}
    </a>
  );
}
