/** The data of the browser tests. Its shares are round, so that a test can say what the page must show. */

const SAMPLE_NS = 10_000_000;
const WINDOW_SECONDS = 30;
export const DEPLOYMENT_SECONDS = 600;
export const HOSTS = ["web-1", "web-2", "web-3", "web-4"];
export const MARKUP = `<img src=x onerror="document.title='ran'">&amp;`;

/** Samples for each stack, in the notation of the upload format. */
type Stacks = Record<string, number>;

const REQUEST = "`worker`t;shop`main;shop`handle_request";

/** 1,000 samples, a third of a core, where `best_promotion` has 100. */
function checkout(bestPromotion: number): Stacks {
  return {
    [`${REQUEST};shop\`parse_json`]: 150,
    [`${REQUEST};shop\`parse_json;libc.so.6\`malloc`]: 50,
    [`${REQUEST};shop\`price_cart;shop\`best_promotion`]: bestPromotion,
    [`${REQUEST};shop\`price_cart;shop\`sales_tax`]: 100,
    [`${REQUEST};shop\`render;shop\`render;shop\`render`]: 150,
    [`${REQUEST};shop\`render;libc.so.6\`malloc`]: 50,
    [`${REQUEST};libc.so.6\`send;kernel\`tcp_sendmsg\`k`]: 200,
    [`${REQUEST};libz.so.1\`libz.so.1+0x4a10\`u`]: 100,
    "`janitor`t;shop`sweep": 100,
  };
}

/** As much CPU time as `checkout` has samples. One host counts cycles: at 3 GHz, and with fewer instructions in 1.1. */
function countersOf(host: string, isNew: boolean): string[] {
  const nanoseconds = (isNew ? 1500 : 1000) * SAMPLE_NS;
  const hardware = [`cycles=${3 * nanoseconds}`, `instructions=${(isNew ? 1.5 : 6) * nanoseconds} estimated`];
  const software = [`task-clock=${nanoseconds}`, "context-switches=45000", "cpu-migrations=0", "page-faults=9000"];
  return host === "web-1" ? [...software, ...hardware] : software;
}

export interface Section {
  service: string;
  start: number;
  seconds?: number;
  stacks: Stacks;
  /** In nanoseconds. By default `cpu`. */
  type?: string;
  labels?: Record<string, string>;
  /** Each as in the upload format: `cycles=9 estimated`. */
  counters?: string[];
}

export async function upload(server: string, sections: Section[], headers: string[] = []): Promise<void> {
  const lines = sections.flatMap(({ service, start, seconds, stacks, type = "cpu", labels = {}, counters = [] }) => [
    `# profile ${service}`,
    `# type nanoseconds ${type}`,
    `# window ${start * 1000} ${(start + (seconds ?? WINDOW_SECONDS)) * 1000}`,
    ...Object.entries(labels).map(([name, value]) => `# label ${name}=${escaped(value)}`),
    ...counters.map((counter) => `# counter ${counter}`),
    ...Object.entries(stacks).map(([stack, samples]) => `${stack} ${samples} ${samples * SAMPLE_NS}`),
  ]);
  const body = ["# flamekeep 1", ...headers, ...lines, "# end", ""].join("\n");
  const response = await fetch(`${server}/api/v1/profiles`, { method: "POST", body });
  if (!response.ok) throw new Error(`The server refused test data: ${await response.text()}`);
}

/** Returns the time at which version 1.1 of `checkout` replaced 1.0. */
export async function seed(server: string): Promise<number> {
  const deployed = Math.floor(Date.now() / 300_000) * 300 - DEPLOYMENT_SECONDS;
  const starts = Array.from(
    { length: (2 * DEPLOYMENT_SECONDS) / WINDOW_SECONDS },
    (_, index) => deployed - DEPLOYMENT_SECONDS + index * WINDOW_SECONDS,
  );
  for (const [index, host] of HOSTS.entries()) {
    const sections = starts.flatMap((start) => {
      const isNew = start >= deployed;
      const labels = { host, zone: index === 0 ? "east" : "west", version: isNew ? "1.1" : "1.0" };
      return [
        { service: "checkout", start, labels, stacks: checkout(isNew ? 600 : 100), counters: countersOf(host, isNew) },
      ];
    });
    const trouble = host === "web-3" ? ["# trouble Kernel stacks are hidden from this user"] : [];
    await upload(server, sections, [`# collector host=${host}`, "# collector event=cpu-clock", ...trouble]);
  }

  // More leaves than one answer holds, so that the light ones under `cold` are trimmed.
  const leaves = (parent: string, count: number, samples: number) =>
    Array.from({ length: count }, (_, index) => [`main;${parent};${parent}_${index}`, samples] as const);
  const wide = Object.fromEntries([...leaves("hot", 9000, 4), ...leaves("cold", 4, 3), ["main;cold", 8988] as const]);
  const marked = { service: MARKUP, labels: { host: MARKUP, version: MARKUP } };
  await upload(
    server,
    [
      { service: "wide", start: deployed - 7200, stacks: wide },
      { ...marked, start: deployed, stacks: { [`${escaped(MARKUP)}\`${escaped(MARKUP)};leaf`]: 3 } },
    ],
    [`# collector host=${escaped(MARKUP)}`, `# trouble ${MARKUP}`],
  );
  return deployed;
}

function escaped(text: string): string {
  return text.replaceAll(";", String.raw`\x3b`);
}
