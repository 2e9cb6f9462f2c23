const TOKEN = "FLAMEKEEP_TOKEN=$INGEST_TOKEN ";

/** The address of the server that serves a page, with any path prefix. */
function serverUrl(pageUrl: string): string {
  return new URL(".", pageUrl).href.replace(/\/$/, "");
}

/** Profiles one command as a service, or without a service the whole host. */
export function collectorCommand(pageUrl: string, service?: string, needsToken = false): string {
  const start = `${needsToken ? TOKEN : ""}flamekeep-collector --server ${shellWord(serverUrl(pageUrl))}`;
  if (service === undefined) return `sudo ${start}`;
  return `${start} --service ${shellWord(service)} --label version=1.0 -- ./your-program`;
}

export interface SymbolsUpload {
  module: string;
  withSources?: boolean;
}

/** The file that ran is the one that lacks symbols, so the path is plainly one to fill in. */
export function symbolsCommand(pageUrl: string, { module, withSources }: SymbolsUpload, needsToken = false): string {
  const start = `${needsToken ? TOKEN : ""}flamekeep symbols upload --server ${shellWord(serverUrl(pageUrl))}`;
  return `${start}${withSources ? " --sources ." : ""} ${shellWord(`path/to/unstripped/${module}`)}`;
}

/** People paste these commands into a shell, and a service's name can be any text. */
function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
