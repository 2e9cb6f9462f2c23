import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

import type { Page } from "@playwright/test";

import type { Answer, Receipt } from "../src/api/types";
import { ROW_CSS_PX } from "../src/flame/layout";

/** One profile, in the form that each viewer takes. */
export interface Workload {
  pageUrl: string;
  folded: Buffer;
  frameCount: number;
}

export interface Point {
  x: number;
  y: number;
}

export interface Viewer {
  name: string;
  prepare: (page: Page) => Promise<unknown>;
  open: (page: Page, workload: Workload) => Promise<unknown>;
  /** Where a frame lies, by its depth and how far along the width it is. */
  locate: (page: Page) => Promise<(depth: number, fraction: number) => Point>;
  /** Whether the pointer is on a frame. */
  isHovering: (page: Page) => Promise<boolean>;
  zoomIn: (page: Page) => Promise<unknown>;
  zoomOut: (page: Page) => Promise<unknown>;
}

/** More than any workload has, so that Flamekeep holds every frame, as speedscope does. */
const ALL_NODES = "1000000";
const SPEEDSCOPE_ROW_CSS_PX = 20;

export async function prepareWorkload(server: string, service: string, file: Buffer): Promise<Workload> {
  async function call(path: string, init?: RequestInit) {
    const response = await fetch(`${server}/api/v1/${path}`, init);
    if (!response.ok) throw new Error(await response.text());
    return response;
  }
  const receipt = (await (
    await call(`profiles?service=${service}`, { method: "POST", body: new Uint8Array(file) })
  ).json()) as Receipt;
  const query = new URLSearchParams({ service, type: receipt.profiles[0]?.type ?? "", from: "now-90d" }).toString();
  const tree = (await (await call(`flamegraph?${query}&max_nodes=${ALL_NODES}`)).json()) as Answer<"flamegraph">;
  const folded = Buffer.from(await (await call(`flamegraph?${query}&format=folded`)).arrayBuffer());
  return { pageUrl: `${server}/?view=explore&${query}`, folded, frameCount: tree.nodes.parent.length - 1 };
}

export const FLAMEKEEP: Viewer = {
  name: "Flamekeep",
  prepare: (page) =>
    page.route("**/api/v1/flamegraph?*", (route) =>
      route.continue({
        url: route
          .request()
          .url()
          .replace(/max_nodes=\d+/, `max_nodes=${ALL_NODES}`),
      }),
    ),
  async open(page, { pageUrl }) {
    await page.goto(pageUrl);
    await page.locator(".flame canvas").waitFor();
  },
  async locate(page) {
    const box = await boxOf(page, ".flame-rows");
    return (depth, fraction) => ({ x: box.x + fraction * box.width, y: box.y + (depth + 1.5) * ROW_CSS_PX });
  },
  isHovering: (page) => page.locator(".tooltip-name").isVisible(),
  async zoomIn(page) {
    await page.mouse.down();
    await page.mouse.up();
  },
  zoomOut: (page) => page.keyboard.press("Escape"),
};

export const SPEEDSCOPE: Viewer = {
  name: "speedscope",
  prepare: () => Promise.resolve(),
  async open(page, { folded }) {
    const index = createRequire(import.meta.url).resolve("speedscope/dist/release/index.html");
    // Left Heavy is its view that merges stacks, as a flame graph does.
    await page.goto(`${pathToFileURL(index).href}#view=left-heavy`);
    await page
      .locator("input[type=file]")
      .setInputFiles({ name: "profile.txt", mimeType: "text/plain", buffer: folded });
    await page.locator("canvas").nth(2).waitFor();
  },
  async locate(page) {
    const box = await boxOf(page, "canvas >> nth=2");
    return (depth, fraction) => ({ x: box.x + fraction * box.width, y: box.y + (depth + 1.5) * SPEEDSCOPE_ROW_CSS_PX });
  },
  isHovering: (page) =>
    page
      .getByText(/^[\d,.]+ \(.*%\)$/)
      .first()
      .isVisible(),
  // The second click of a double click, which is the one that zooms.
  async zoomIn(page) {
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
  },
  zoomOut: (page) => page.keyboard.press("0"),
};

async function boxOf(page: Page, selector: string) {
  const box = await page.locator(selector).boundingBox();
  if (!box) throw new Error(`${selector} is not on the page`);
  return box;
}
