import { AxeBuilder } from "@axe-core/playwright";
import { test as base, expect, type Locator, type Page } from "@playwright/test";

import { ROW_CSS_PX } from "../../src/flame/layout";
import { startServer } from "./programs";
import { DEPLOYMENT_SECONDS, seed } from "./seed";

interface Seeded {
  url: string;
  deployed: number;
  /** The ranges of the two versions of `checkout`, as parameters. */
  before: { from: string; to: string };
  after: { from: string; to: string };
}

export const test = base.extend<object, { server: Seeded }>({
  server: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const { url, stop } = await startServer();
      try {
        const deployed = await seed(url);
        const rangeFrom = (start: number) => ({ from: String(start), to: String(start + DEPLOYMENT_SECONDS) });
        await use({ url, deployed, before: rangeFrom(deployed - DEPLOYMENT_SECONDS), after: rangeFrom(deployed) });
      } finally {
        await stop();
      }
    },
    { scope: "worker", timeout: 180_000 },
  ],
  baseURL: ({ server }, use) => use(server.url),
  // Every test also fails on an exception, a breach of the content security policy, or a parameter that no route takes.
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("console", (message) => /Content.Security.Policy/i.test(message.text()) && faults.push(message.text()));
    page.on("response", async (response) => {
      const text = response.status() === 400 ? await response.text().catch(() => "") : "";
      if (text.includes("there is no parameter")) faults.push(`${response.url()}: ${text}`);
    });
    await use(page);
    expect(faults).toEqual([]);
  },
});

export async function open(page: Page, view: Record<string, string>): Promise<void> {
  await page.goto(`/?${new URLSearchParams(view).toString()}`);
}

export function parameter(page: Page, name: string): string | null {
  return new URL(page.url()).searchParams.get(name);
}

export async function openTab(page: Page, name: string): Promise<void> {
  await page.getByRole("navigation", { name: "Pages" }).getByRole("link", { name }).click();
}

export async function filterBy(page: Page, text: string, name = "Filter by label"): Promise<void> {
  await page.getByRole("combobox", { name }).fill(text);
  await page.keyboard.press("Enter");
}

export function graphOf(page: Page, name = "Flame graph"): Locator {
  return page.getByRole("application", { name, exact: true });
}

/** A place in a flame graph: its row, and how far along its width. */
export type Spot = readonly [row: number, fraction: number];

async function positionOf(graph: Locator, [row, fraction]: Spot) {
  await expect(graph).toBeVisible();
  return { x: fraction * (await graph.evaluate((element) => element.clientWidth)), y: (row + 0.5) * ROW_CSS_PX };
}

/** Points at a spot until the frame called `name` is there, and returns its tooltip. */
export async function hoverFrame(graph: Locator, spot: Spot, name: string): Promise<Locator> {
  const tooltip = graph.page().getByRole("tooltip");
  await expect(async () => {
    await graph.locator(".flame-rows").hover({ position: await positionOf(graph, spot) });
    await expect(tooltip.locator("p").first()).toHaveText(name, { timeout: 1000 });
  }).toPass({ timeout: 30_000 });
  return tooltip;
}

export async function clickFrame(graph: Locator, spot: Spot, name: string): Promise<void> {
  await hoverFrame(graph, spot, name);
  await graph.page().mouse.down();
  await graph.page().mouse.up();
}

/** What the canvas holds at a spot, above the text. */
export async function colourAt(graph: Locator, spot: Spot) {
  return graph.evaluate(
    (scroller, { x, y }) => {
      const context = scroller.querySelector("canvas")?.getContext("2d");
      const [red = 0, green = 0, blue = 0] = context?.getImageData(x, y - scroller.scrollTop - 8, 1, 1).data ?? [];
      return { red, green, blue };
    },
    await positionOf(graph, spot),
  );
}

export async function dragAcross(timeline: Locator, from: number, to: number): Promise<void> {
  const surface = timeline.locator(".timeline-surface");
  await expect(surface).toBeVisible();
  const { width, height } = await surface.evaluate((element) => ({
    width: element.clientWidth,
    height: element.clientHeight,
  }));
  const at = (fraction: number) => ({ position: { x: fraction * width, y: height - 4 } });
  await surface.hover(at(from));
  await timeline.page().mouse.down();
  await surface.hover(at(to));
  await timeline.page().mouse.up();
}

export async function expectAccessible(page: Page): Promise<void> {
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
  expect(
    violations.flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => ({ id, html, failureSummary }))),
  ).toEqual([]);
}
