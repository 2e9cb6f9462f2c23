import { gzipSync } from "node:zlib";

import { expect } from "@playwright/test";

import { colourAt, expectAccessible, graphOf, open, test } from "./support/fixtures";

const BUNDLE_BUDGET_BYTES = 200_000;

for (const colorScheme of ["light", "dark"] as const) {
  for (const [view, table] of [
    [{ view: "fleet" }, "Services"],
    [
      { view: "explore", by: "zone", match: '{host!="web-4"}', search: "malloc", function: "render", module: "shop" },
      "Functions",
    ],
    [{ view: "compare" }, "Ranked changes"],
    [{ view: "deployments" }, "Deployments"],
  ] as const) {
    test(`${view.view} is accessible in the ${colorScheme} theme, and fits a small laptop`, async ({ page }) => {
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize({ width: 1024, height: 640 });
      await open(page, { service: "checkout", ...view });
      await expect(page.getByRole("table", { name: table })).toBeVisible();
      await expectAccessible(page);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(1024);
    });
  }
}

test("menus and suggestions are accessible", async ({ page }) => {
  await open(page, { view: "explore", service: "checkout" });
  await page.getByTitle("Time range", { exact: true }).press("Enter");
  await expect(page.getByRole("dialog")).toContainText("Last hour");
  await expectAccessible(page);
  await page.keyboard.press("Escape");
  await page.getByRole("combobox", { name: "Filter by label" }).focus();
  await expect(page.getByRole("listbox")).toBeVisible();
  await expectAccessible(page);
});

test("a chosen theme repaints the graph and outlasts a reload", async ({ page }) => {
  const brightness = async () => (await colourAt(graphOf(page), [0, 0.5])).green;
  await open(page, { view: "explore", service: "checkout" });
  await expect.poll(brightness).toBeGreaterThan(200);
  await page.getByRole("button", { name: "Switch to the dark theme" }).click();
  await expect.poll(brightness).toBeLessThan(100);
  await page.reload();
  await expect(page.getByRole("button", { name: "Switch to the light theme" })).toBeVisible();
  await expect(page.locator("body")).toHaveCSS("background-color", "rgb(15, 16, 19)");
});

test("all that the page loads, its font included, is within the budget when gzipped", async ({ page }) => {
  const bodies: Promise<Buffer>[] = [];
  page.on("response", (response) => response.url().includes("/api/") || bodies.push(response.body()));
  await open(page, { view: "explore", service: "checkout" });
  await expect(graphOf(page)).toBeVisible();
  const sizes = (await Promise.all(bodies)).map((body) => gzipSync(body).length);
  expect(sizes.length).toBeGreaterThanOrEqual(4);
  expect(sizes.reduce((sum, size) => sum + size)).toBeLessThan(BUNDLE_BUDGET_BYTES);
});
