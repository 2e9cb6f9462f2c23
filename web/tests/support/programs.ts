import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, existsSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";

export const SERVER_BINARY = process.env.FLAMEKEEP_BIN ?? join(import.meta.dirname, "../../../target/debug/flamekeep");

export interface Server {
  url: string;
  stop: () => Promise<void>;
}

/** The real server, on a private Postgres in a new directory. */
export async function startServer(...flags: string[]): Promise<Server> {
  const directory = mkdtempSync(join(tmpdir(), "flamekeep-web-"));
  // Started as root, Postgres runs as another user, who must be able to pass through.
  chmodSync(directory, 0o711);
  // A setting meant for a real server, such as its database, must not reach this one.
  const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("FLAMEKEEP_")));
  const child = spawn(
    SERVER_BINARY,
    ["serve", "--listen", "127.0.0.1:0", "--data-dir", join(directory, "data"), ...flags],
    {
      env,
    },
  );
  let log = "";
  child.stderr.on("data", (chunk: Buffer) => (log += chunk.toString()));
  await once(child, "spawn").catch(() => {
    throw new Error(`Cannot run ${SERVER_BINARY}. Build it with \`cargo build -p flamekeep\`, or set FLAMEKEEP_BIN.`);
  });
  const exited = once(child, "exit");
  async function stop() {
    child.kill("SIGTERM");
    await exited;
    rmSync(directory, { recursive: true, force: true });
  }
  for await (const line of createInterface(child.stdout)) {
    const url = /listening on (http\S+?)\/?$/.exec(line)?.[1];
    if (url) return { url, stop };
  }
  await stop();
  throw new Error(`The server ended before it listened:\n${log}`);
}

export function chromiumOptions() {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const candidates = ["chromium", "chromium-browser", "google-chrome"].flatMap((name) =>
    directories.map((directory) => join(directory, name)),
  );
  const executablePath = process.env.CHROMIUM ?? candidates.find((path) => existsSync(path));
  if (!executablePath) throw new Error("No Chromium on PATH. Install it, or set CHROMIUM to its path.");
  return { executablePath, args: ["--disable-gpu", "--disable-quic"] };
}
