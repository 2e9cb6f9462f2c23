/**
 * Times Flamekeep's page and speedscope on the same profiles, in one run: `npm run bench -- FILE...`.
 *
 * A figure is the CPU time of the page's main thread from an input until the frame that answers it, so other load
 * on the machine counts for little. It includes the filling of our 2D canvas, but not the running of speedscope's
 * WebGL commands, which another process does. "After a zoom" is all that follows a zoom's frame: for
 * Flamekeep, its table of functions.
 */
import { readFileSync } from "node:fs";
import { cpus } from "node:os";
import { basename, resolve } from "node:path";

import { type Browser, chromium } from "@playwright/test";

import { chromiumOptions, startServer } from "../tests/support/programs";
import { FLAMEKEEP, prepareWorkload, SPEEDSCOPE, type Viewer, type Workload } from "./viewers";

const VIEWPORT = { width: 1920, height: 1080 };
const ROUNDS = 20;
const ACTIONS = ["open", "redraw", "hover", "zoom in", "zoom out", "after a zoom"] as const;
/** Long enough for the table of functions to follow a zoom. */
const QUIET_MS = 300;

type Timings = Record<(typeof ACTIONS)[number], number[]>;

const files = process.argv.slice(2).map((file) => resolve(process.env.INIT_CWD ?? ".", file));
if (files.length === 0) {
  console.error("Usage: npm run bench -- FILE...  (profiles in any format that the server reads)");
  process.exit(2);
}

const browser = await chromium.launch(chromiumOptions());
const server = await startServer();
try {
  console.log(`Chromium ${browser.version()}, no GPU, ${VIEWPORT.width}×${VIEWPORT.height}, ${cpus()[0]?.model ?? ""}`);
  console.log(`CPU milliseconds of the main thread: median (worst) of ${ROUNDS}; open is timed once\n`);
  console.log(`| File | Frames | Viewer | ${ACTIONS.join(" | ")} |\n|${" --- |".repeat(3 + ACTIONS.length)}`);
  for (const [index, file] of files.entries()) {
    const workload = await prepareWorkload(server.url, `bench-${index}`, readFileSync(file));
    for (const viewer of [FLAMEKEEP, SPEEDSCOPE]) {
      const timings = await measure(browser, viewer, workload);
      const cells = ACTIONS.map((action) => summarise(timings[action]));
      console.log(`| ${[basename(file), workload.frameCount, viewer.name, ...cells].join(" | ")} |`);
    }
  }
} finally {
  await browser.close();
  await server.stop();
}

async function measure(browser: Browser, viewer: Viewer, workload: Workload): Promise<Timings> {
  const page = await browser.newPage({ viewport: VIEWPORT });
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const timings: Timings = { open: [], redraw: [], hover: [], "zoom in": [], "zoom out": [], "after a zoom": [] };

  async function busyMs() {
    await devtools.send("Runtime.evaluate", {
      expression: "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))",
      awaitPromise: true,
    });
    const { metrics } = await devtools.send("Performance.getMetrics");
    return 1000 * (metrics.find(({ name }) => name === "TaskDuration")?.value ?? NaN);
  }
  async function untilQuiet() {
    await page.waitForTimeout(QUIET_MS);
    await page.waitForFunction(() => !document.querySelector("[aria-busy=true]"), undefined, { polling: 50 });
  }
  async function time(action: keyof Timings, act: () => Promise<unknown>) {
    const before = await busyMs();
    await act();
    const after = await busyMs();
    timings[action].push(after - before);
    if (!action.startsWith("zoom")) return;
    await untilQuiet();
    timings["after a zoom"].push((await busyMs()) - after);
  }

  await viewer.prepare(page);
  await viewer.open(page, workload);
  timings.open.push(await busyMs());
  await untilQuiet();

  for (let round = 1; round <= ROUNDS; round++) {
    await time("redraw", () => page.setViewportSize({ ...VIEWPORT, width: VIEWPORT.width - 2 * (round % 2) }));
  }
  const pointAt = await viewer.locate(page);
  for (let attempt = 0; timings["zoom in"].length < ROUNDS; attempt++) {
    if (attempt > 10 * ROUNDS) throw new Error(`${viewer.name} shows no frames under the pointer`);
    // Steps of the golden ratio spread the points evenly.
    const { x, y } = pointAt(2 + (attempt % 12), 0.02 + 0.96 * ((attempt * 0.618) % 1));
    await time("hover", () => page.mouse.move(x, y));
    if (!(await viewer.isHovering(page))) {
      timings.hover.pop();
      continue;
    }
    await time("zoom in", () => viewer.zoomIn(page));
    await time("zoom out", () => viewer.zoomOut(page));
    // speedscope stays scrolled to the depth of the frame.
    await page.mouse.wheel(0, -10_000);
  }
  await page.close();
  return timings;
}

function summarise(times: readonly number[]): string {
  const sorted = times.toSorted((a, b) => a - b);
  const [median = NaN, worst = NaN] = [sorted[sorted.length >> 1], sorted.at(-1)];
  return sorted.length === 1 ? median.toFixed(0) : `${median.toFixed(1)} (${worst.toFixed(1)})`;
}
