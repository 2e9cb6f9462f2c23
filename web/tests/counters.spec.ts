import { expect } from "@playwright/test";

import { dragAcross, expectAccessible, open, parameter, test } from "./support/fixtures";

test("counters come with their rates, and what some or all hosts lack is said", async ({ page, server }) => {
  await open(page, { view: "counters", service: "checkout", ...server.after });
  const chart = (name: string) => page.getByRole("region", { name, exact: true });
  await expect(chart("task-clock")).toContainText("20 min in all2 CPUs utilized");
  await expect(chart("cycles")).toContainText("covers 25.0% of the CPU time3 GHz");
  await expect(chart("instructions")).toContainText(/estimated.*0\.5 per cycle/);
  await expect(chart("Not supported")).toContainText("branch-misses");
  await expect(chart("branch-misses")).toHaveCount(0);
  await chart("cycles").locator(".timeline-surface").hover();
  await expect(page.getByRole("tooltip")).toContainText("3 GHz");
  await expectAccessible(page);

  await dragAcross(chart("task-clock"), 0.502, 0.998);
  await expect(chart("task-clock")).toContainText("10 min in all2 CPUs utilized");
  expect(Number(parameter(page, "from"))).toBe(server.deployed + 300);

  await open(page, { view: "counters", service: "checkout", match: `{host="web-2"}`, ...server.after });
  await expect(chart("Not supported")).toContainText("cycles");
});

test("a selection without counters says how to get them", async ({ page }) => {
  await open(page, { view: "counters", service: "wide" });
  await expect(page.getByText("No profile of this selection was counted")).toBeVisible();
  await page.getByRole("link", { name: "Whole hosts" }).click();
  await expect(page.getByText("No whole host was counted")).toBeVisible();
});

test("a comparison sets the counters side by side", async ({ page }) => {
  await open(page, { view: "compare", service: "checkout" });
  await page.getByText("task-clock +50%").click();
  const rows = page.getByRole("table", { name: "Counters" }).getByRole("row");
  await expect(rows.filter({ hasText: "instructions" })).toContainText(/2 per cycle.*0\.5 per cycle.*−75%/);
  await expect(rows.filter({ hasText: "cache-misses" })).toContainText("not supportednot supported");
  await expectAccessible(page);
});
