/** The address of the server that serves a page, with any path prefix. */
function serverUrl(pageUrl: string): string {
  return new URL(".", pageUrl).href.replace(/\/$/, "");
}

/** Profiles one command as a service, or without a service the whole host. */
export function collectorCommand(pageUrl: string, service?: string, needsToken = false): string {
  const token = needsToken ? "FLAMEKEEP_TOKEN=$INGEST_TOKEN " : "";
  const start = `${token}flamekeep-collector --server ${shellWord(serverUrl(pageUrl))}`;
  if (service === undefined) return `sudo ${start}`;
  return `${start} --service ${shellWord(service)} --label version=1.0 -- ./your-program`;
}

/** `module` stands in for the path of the file. */
export function symbolsCommand(pageUrl: string, module: string, { withSources = false } = {}): string {
  const sources = withSources ? " --sources ." : "";
  return `flamekeep symbols upload --server ${shellWord(serverUrl(pageUrl))}${sources} ${shellWord(`./${module}`)}`;
}

/** People paste these commands into a shell, and a service's name can be any text. */
function shellWord(text: string): string {
  return /^[\w./:-]+$/.test(text) ? text : `'${text.replaceAll("'", String.raw`'\''`)}'`;
}
