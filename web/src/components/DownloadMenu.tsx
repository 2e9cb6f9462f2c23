import { apiUrl } from "../api/client";
import type { Params } from "../api/types";
import { checkForLateProfiles } from "../api/useApi";
import { Icon } from "./Icon";
import { Popover } from "./Popover";

const FORMATS = {
  svg: { text: "SVG image", extension: "svg" },
  folded: { text: "Folded stacks", extension: "folded" },
  pprof: { text: "pprof", extension: "pb.gz" },
  speedscope: { text: "speedscope", extension: "speedscope.json" },
  csv: { text: "CSV", extension: "csv" },
} as const;

export type Format = keyof typeof FORMATS;

export interface Download {
  title: string;
  fileStem: string;
  urls: Partial<Record<Format, string>>;
}

export function DownloadMenu({ downloads }: { downloads: readonly Download[] }) {
  return (
    <Popover
      label="Download"
      className="button square"
      button={
        <>
          <Icon name="download" />
          <span className="visually-hidden">Download</span>
        </>
      }
    >
      {(close) =>
        downloads.map(({ title, fileStem, urls }) => (
          <div key={title} className="menu" role="group" aria-label={title}>
            <p className="menu-title">{title}</p>
            {(Object.entries(urls) as [Format, string][]).map(([format, url]) => (
              <a
                key={format}
                href={url}
                download={`${fileStem}.${FORMATS[format].extension}`}
                onClick={() => {
                  close();
                  checkForLateProfiles();
                }}
              >
                {FORMATS[format].text}
              </a>
            ))}
          </div>
        ))
      }
    </Popover>
  );
}

/** Folded stacks get the line that states their unit, so that the file can be opened here again. */
export function inEveryFormat(params: Params<"flamegraph">): Download["urls"] {
  const urlOf = (format: Exclude<Format, "csv">) =>
    apiUrl("flamegraph", { ...params, format, ...(format === "folded" && { type_header: true }) });
  return Object.fromEntries(
    (["svg", "folded", "pprof", "speedscope"] as const).map((format) => [format, urlOf(format)]),
  );
}
