import { readFile } from "node:fs/promises";

import { expect, type Page } from "@playwright/test";

import { clickFrame, graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";
import { upload } from "./support/seed";

const CHECKOUT = { view: "explore", service: "checkout" };

const tableOf = (page: Page) => page.getByRole("table", { name: "Functions" });
const liveOf = (page: Page) => page.getByRole("button", { name: "Live" });
const nowSeconds = () => Math.floor(Date.now() / 1000);

async function download(page: Page): Promise<string> {
  await page.getByRole("button", { name: "Download" }).click();
  const link = page.getByRole("link", { name: "Folded stacks" });
  const [file] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return readFile(await file.path(), "utf8");
}

test("with Live off, newer data reaches neither a zoom nor a download until a refresh", async ({ page, server }) => {
  const stacks = { "main;work;old": 10, "main;zother": 1 };
  await upload(server.url, [{ service: "still", start: nowSeconds() - 120, stacks }]);
  await open(page, { view: "explore", service: "still", from: "now-1h" });
  await hoverFrame(graphOf(page), [3, 0.25], "old");

  // The new profile is in the next bucket, and "now" moves past that.
  const start = Math.ceil((nowSeconds() + 1) / 10) * 10;
  await upload(server.url, [{ service: "still", start, stacks: { "main;work;new": 10 } }]);
  await expect.poll(nowSeconds, { timeout: 60_000 }).toBeGreaterThan(start);
  await clickFrame(graphOf(page), [2, 0.25], "work");
  await expect(tableOf(page)).not.toContainText("zother");
  await expect(tableOf(page)).not.toContainText("new");
  expect(await download(page)).not.toContain("new");

  await page.getByRole("button", { name: "Refresh" }).click();
  await hoverFrame(graphOf(page), [3, 0.25], "new");
  await expect(tableOf(page)).toContainText("new");
});

test("a profile that arrives late reaches the table, the graph and a download together", async ({ page, server }) => {
  const section = { service: "late", start: nowSeconds() - 120 };
  await upload(server.url, [{ ...section, stacks: { "main;work;old": 10 } }]);
  await open(page, { view: "explore", service: "late" });
  await expect(tableOf(page)).toContainText("old");

  await upload(server.url, [{ ...section, labels: { host: "slow" }, stacks: { "main;work;late": 10 } }]);
  await clickFrame(graphOf(page), [2, 0.25], "work");
  await expect(tableOf(page)).toContainText("late");
  await hoverFrame(graphOf(page), [3, 0.25], "late");

  await upload(server.url, [{ ...section, labels: { host: "slower" }, stacks: { "main;work;behind": 20 } }]);
  expect(await download(page)).toContain("behind");
  await hoverFrame(graphOf(page), [3, 0.25], "behind");
  await expect(tableOf(page)).toContainText("behind");
});

test("a wrong clock in the browser does not move the range", async ({ page }) => {
  await page.clock.setFixedTime(Date.now() + 24 * 3600_000);
  await open(page, { ...CHECKOUT, from: "now-1h" });
  await hoverFrame(graphOf(page), [1, 0.5], "worker");
});

test("Live says when it fails, and recovers", async ({ page }) => {
  await open(page, { ...CHECKOUT, live: "1" });
  await hoverFrame(graphOf(page), [1, 0.5], "worker");
  await page.route("**/api/v1/flamegraph?*", (route) => route.fulfill({ status: 503 }));
  await expect(page.getByRole("alert")).toContainText("status 503. What you see may be out of date");
  await expect(liveOf(page)).toHaveText("Live, failing");
  await page.unrouteAll();
  await expect(page.getByRole("alert")).toBeHidden();
  await expect(liveOf(page)).toHaveText("Live");
});

test("Live goes off over a range that has ended, and brings the present back", async ({ page, server }) => {
  for (const view of ["fleet", "explore", "code"]) {
    await open(page, { ...CHECKOUT, view, live: "1", ...server.before });
    await expect(liveOf(page)).toHaveAttribute("aria-pressed", "false");
    await liveOf(page).click();
    await expect(liveOf(page)).toHaveAttribute("aria-pressed", "true");
    expect(parameter(page, "to")).toBeNull();
  }
  await open(page, { ...CHECKOUT, view: "compare", live: "1", base_to: server.before.to, target_to: server.before.to });
  await expect(liveOf(page)).toHaveAttribute("aria-pressed", "false");
  await expect(liveOf(page)).toBeDisabled();
});

test("a zoom that the server refuses says why, and can be tried again", async ({ page }) => {
  const json = { error: { message: "Too many queries are running" } };
  await page.route(/flamegraph\?.*focus=main/, (route) => route.fulfill({ status: 429, json }));
  await open(page, { view: "explore", service: "wide", focus: "main;cold;cold_2" });
  await expect(page.getByRole("alert")).toContainText(json.error.message);
  await expect(page.getByText("No such stack here")).toBeHidden();
  await page.unrouteAll();
  await page.getByRole("button", { name: "Try again" }).click();
  await hoverFrame(graphOf(page), [3, 0.5], "cold_2");
});
