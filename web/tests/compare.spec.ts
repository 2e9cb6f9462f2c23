import { readFile } from "node:fs/promises";

import { expect, type Page } from "@playwright/test";

import { clickFrame, colourAt, dragAcross, graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";
import { upload } from "./support/seed";

const CHECKOUT = { view: "compare", service: "checkout" };

const verdictOf = (page: Page) => page.getByRole("region", { name: "Verdict" });
const sideOf = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const diffOf = (page: Page) => graphOf(page, "Differential flame graph");

test("from the first page, two clicks find the regression in the diff", async ({ page }) => {
  await page.goto("/");
  await page.getByRole("link", { name: /Regressed \+50% in best_promotion/ }).click();
  await expect(verdictOf(page)).toContainText("best_promotion");
  const first = page.getByRole("table", { name: "Ranked changes" }).locator("tbody tr").first();
  await expect(first).toContainText("best_promotion");
  await expect(first).toContainText(/\+0\.667 cores\+500%\+0\.\d+ to \+0\.\d+ cores/);

  // The function that changed is orange, and one that did not is grey.
  await expect(await hoverFrame(diffOf(page), [5, 0.45], "best_promotion")).toContainText("+500%");
  const [changed, unchanged] = [await colourAt(diffOf(page), [5, 0.45]), await colourAt(diffOf(page), [5, 0.95])];
  expect(changed.red - changed.blue).toBeGreaterThan(100);
  expect(unchanged.red).toBe(unchanged.blue);

  await clickFrame(diffOf(page), [4, 0.45], "price_cart");
  await hoverFrame(diffOf(page), [5, 0.05], "best_promotion");
  await first.getByRole("link").click();
  expect(parameter(page, "focus")).toBe("worker;main;handle_request;price_cart;best_promotion");
  await diffOf(page).press("f");
  await hoverFrame(graphOf(page, "Callers"), [2, 0.5], "price_cart");
});

test("swapped, the regression is an improvement, in blue", async ({ page }) => {
  await open(page, CHECKOUT);
  await page.getByRole("button", { name: "Swap the sides" }).click();
  await expect(verdictOf(page)).toContainText("Improved");
  await expect(page.getByRole("combobox", { name: "Baseline", exact: true })).toHaveValue("1.1");
  const colour = await colourAt(diffOf(page), [5, 0.45]);
  expect(colour.blue - colour.red).toBeGreaterThan(80);
});

test("the graphs side by side zoom together", async ({ page }) => {
  await open(page, CHECKOUT);
  await page.getByRole("button", { name: "Side by side" }).click();
  const [base, target] = [graphOf(page, "Flame graph of the baseline"), graphOf(page, "Flame graph of the target")];
  await clickFrame(base, [4, 0.5], "price_cart");
  await hoverFrame(base, [5, 0.7], "sales_tax");
  await hoverFrame(target, [5, 0.7], "best_promotion");
});

test("any two selections can be compared, and a change to one side leaves the other", async ({ page, server }) => {
  const { before, after } = server;
  await open(page, {
    ...CHECKOUT,
    base_from: before.from,
    base_to: before.to,
    target_from: before.from,
    target_to: after.to,
  });
  await dragAcross(sideOf(page, "Target"), 0.502, 0.998);
  await expect(sideOf(page, "Target")).toContainText("2 cores while it ran; 0.5 cores for each of 4 instances");
  await expect(verdictOf(page)).toContainText("Regressed");

  await page.getByRole("combobox", { name: "Filter the target" }).fill("zone=west");
  await page.keyboard.press("Enter");
  await expect(sideOf(page, "Target")).toContainText("1.5 cores while it ran; 0.5 cores for each of 3");
  await expect(sideOf(page, "Baseline")).toContainText("1.33 cores while it ran; 0.333 cores for each of 4");

  await page.getByRole("link", { name: "Latest deployment" }).click();
  await expect(page.getByRole("combobox", { name: "Target", exact: true })).toHaveValue("1.1");
  await page.getByRole("combobox", { name: "Baseline", exact: true }).selectOption("1.1");
  await expect(verdictOf(page)).not.toContainText("Regressed");
});

test("counts of requests give the cost of each", async ({ page }) => {
  await open(page, CHECKOUT);
  await page.getByRole("button", { name: "Traffic" }).click();
  await page.getByLabel("Requests served by the baseline").fill("1000");
  await page.getByLabel("Requests served by the target").fill("1200");
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(verdictOf(page)).toContainText("Per request+25%");
});

test("the diff downloads with both sides", async ({ page }) => {
  await open(page, CHECKOUT);
  await page.getByRole("button", { name: "Download" }).click();
  const link = page.getByRole("group", { name: "Differential" }).getByRole("link", { name: "Folded stacks" });
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  expect(await readFile(await download.path(), "utf8")).toContain("best_promotion 80000000000 480000000000");
});

test("a service lists its deployments, each against the last", async ({ page }) => {
  await page.goto("/");
  await page.getByTitle("Deployments of checkout").click();
  const rows = page.getByRole("table", { name: "Deployments" }).locator("tbody tr");
  const judged = /Judged 1\.1 \(.+ – .+\) against 1\.0 \(.+ – .+\)/;
  await expect(rows).toHaveText([/^1\.1.*2 cores.*Regressed.*best_promotion\+50%/, judged, /^1\.0.*1\.33 cores/]);
  await rows.getByRole("link", { name: "Regressed" }).click();
  await expect(verdictOf(page)).toContainText(judged);
  await expect(verdictOf(page)).toContainText("best_promotion");
});

test("a service with no versions says how to get some, and what else can be compared", async ({ page }) => {
  await open(page, { view: "deployments", service: "wide" });
  await expect(page.getByText("--service wide --label version=")).toBeVisible();
  await page.getByRole("link", { name: "Compare", exact: true }).click();
  await page.getByRole("link", { name: "Compare recent data with the time before" }).click();
  await expect(diffOf(page)).toBeVisible();
});

test("a search reaches the trimmed frames of both sides, and takes their names literally", async ({ page, server }) => {
  const leaves = (prefix: string, count: number, samples: number) =>
    Array.from({ length: count }, (_, index) => [`main;${prefix}${index}`, samples] as const);
  // 40,000 samples, in more leaves than one answer holds.
  const side = (track: string, rare: number) => ({
    service: "trimmed-sides",
    start: Math.floor(Date.now() / 1000) - 120,
    labels: { track },
    stacks: Object.fromEntries([
      ...leaves("hot_", 9000, 4),
      ...leaves("Outer$Inner", rare, 1),
      ["main", 4000 - rare] as const,
    ]),
  });
  await upload(server.url, [side("old", 12), side("new", 24)]);
  const sides = { base: '{track="old"}', target: '{track="new"}' };
  await open(page, { view: "compare", service: "trimmed-sides", ...sides, search: "Outer$Inner" });
  await expect(page.getByRole("search").getByRole("status")).toHaveText("0.03% → 0.06% of all · 24 found");
  await page.getByRole("button", { name: "Next match" }).click();
  await hoverFrame(graphOf(page, "Differential flame graph"), [2, 0.5], "Outer$Inner0");
});
