import { expect, type Page } from "@playwright/test";

import { filterBy, graphOf, hoverFrame, open, openTab, parameter, test } from "./support/fixtures";
import { upload } from "./support/seed";

const CHECKOUT = { view: "compare", service: "checkout" };

const verdictOf = (page: Page) => page.getByRole("region", { name: "Verdict" });
const sideOf = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
const versionOf = (page: Page, name: string) => page.getByRole("combobox", { name, exact: true });

test("a dropped file stays apart from others across tabs, and can be compared with one", async ({ page, server }) => {
  const from = server.deployed - 7200;
  const query = `service=uploads&label=file=before.folded&from=${from}&to=${from + 10}`;
  await page.request.post(`/api/v1/profiles?${query}`, { data: "main;gone 700\nmain;kept 300\n" });
  await page.goto("/");
  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    page.getByRole("button", { name: "Open a file" }).click(),
  ]);
  await chooser.setFiles({ name: "after.folded", mimeType: "text/plain", buffer: Buffer.from("main;kept 300\n") });
  const expectOnlyAfter = async () => expect(await hoverFrame(graphOf(page), [2, 0.5], "kept")).toContainText("100%");
  await expectOnlyAfter();
  await openTab(page, "Compare");
  await expect(page.getByRole("heading", { name: "Choose two files" })).toBeVisible();
  await openTab(page, "Explore");
  await expectOnlyAfter();

  await openTab(page, "Compare");
  await filterBy(page, "file=before.folded", "Filter the baseline");
  await expect(sideOf(page, "Target")).toContainText("file = after.folded");
  await hoverFrame(graphOf(page, "Differential flame graph"), [2, 0.1], "gone");
  await openTab(page, "Explore");
  await expectOnlyAfter();

  await open(page, { view: "compare", service: "uploads" });
  await expect(page.getByRole("heading", { name: "Choose two files" })).toBeVisible();
  await filterBy(page, "file=before.folded", "Filter the baseline");
  await filterBy(page, "file=after.folded", "Filter the target");
  for (const name of ["Baseline", "Target"]) await expect(sideOf(page, name)).toContainText("while it ran");
  await hoverFrame(graphOf(page, "Differential flame graph"), [2, 0.1], "gone");
});

test("a canary with no version of its own is compared by its label", async ({ page, server }) => {
  const sections = Object.entries({ stable: 300, canary: 1500 }).flatMap(([track, hot]) =>
    Array.from({ length: 20 }, (_, index) => ({
      service: "tracks",
      start: server.deployed - 7200 + 30 * index,
      labels: { track, version: "7" },
      stacks: { "main;hot": hot, "main;a": 400, "main;b": 400, "main;c": 400 },
    })),
  );
  await upload(server.url, sections);
  await open(page, { view: "compare", service: "tracks" });
  await expect(page.getByRole("heading", { name: "Choose what to compare" })).toBeVisible();
  await filterBy(page, "track=stable", "Filter the baseline");
  await filterBy(page, "track=canary", "Filter the target");
  await expect(sideOf(page, "Baseline")).toContainText("0.5 cores while it ran");
  await expect(sideOf(page, "Target")).toContainText("0.9 cores while it ran");
  await expect(verdictOf(page)).toContainText("Regressed");
});

test("comparing with the time before keeps the filters", async ({ page, server }) => {
  const range = { from: server.before.from, to: server.after.to };
  await open(page, { ...CHECKOUT, ...range, base: '{zone="east"}', target: '{zone="west"}', base_version: "0.9" });
  await page.getByRole("link", { name: "Compare recent data with the time before" }).click();
  expect([parameter(page, "base"), parameter(page, "target")]).toEqual(['{zone="east"}', '{zone="west"}']);
  await expect(sideOf(page, "Target")).toContainText("for each of 3 instances");
});

test("two quick picks of versions both count, and keep the filters", async ({ page }) => {
  await open(page, CHECKOUT);
  await expect(versionOf(page, "Baseline").getByRole("option")).toHaveCount(3);
  await expect(verdictOf(page)).toContainText("Regressed");
  await filterBy(page, "zone=west", "Filter the baseline");
  await filterBy(page, "host=web-1", "Filter the target");

  let answer = () => {};
  const isPicked = new Promise<void>((resolve) => (answer = resolve));
  await page.route("**/api/v1/diff?*", (route) => isPicked.then(() => route.continue()));
  await versionOf(page, "Baseline").selectOption("1.1");
  await versionOf(page, "Target").selectOption("1.0");
  answer();
  await expect(sideOf(page, "Baseline")).toContainText(/zone = west.*1\.5 cores while it ran/);
  await expect(sideOf(page, "Target")).toContainText(/host = web-1.*0\.333 cores while it ran/);
});

test("counts of requests follow a swap, and go with any other change of sides", async ({ page }) => {
  const counted = { ...CHECKOUT, base_requests: "2000", target_requests: "1000" };
  await open(page, counted);
  await expect(verdictOf(page)).toContainText("Per request+200%");
  await page.getByRole("button", { name: "Swap the sides" }).click();
  await expect(verdictOf(page)).toContainText(/Per request.6[67]/);

  for (const change of [
    () => versionOf(page, "Baseline").selectOption("1.1"),
    () => filterBy(page, "zone=west", "Filter the target"),
    () => filterBy(page, "zone=west"),
  ]) {
    await open(page, counted);
    await expect(verdictOf(page)).toContainText("Per request");
    await change();
    await expect(verdictOf(page)).not.toContainText("Per request");
  }
});

test("refused input leaves the controls that correct it", async ({ page }) => {
  await open(page, CHECKOUT);
  await expect(verdictOf(page)).toContainText("Regressed");
  await filterBy(page, "host=~web-(", "Filter the target");
  await expect(page.getByRole("alert")).toContainText('the regex for "host" is not valid');
  await page.getByRole("button", { name: "Remove host =~ web-(" }).click();
  await expect(verdictOf(page)).toContainText("Regressed");

  await open(page, { ...CHECKOUT, base_requests: "1000" });
  await expect(page.getByRole("alert")).toContainText("go together");
  await page.getByRole("button", { name: "Traffic" }).click();
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(page.getByRole("alert").filter({ hasText: "Give both counts" })).toBeVisible();
  await page.getByLabel("Requests served by the target").fill("1200");
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(verdictOf(page)).toContainText("Per request+25%");

  await page.getByRole("button", { name: "Traffic" }).click();
  await page.getByLabel("Load", { exact: true }).selectOption("equal");
  await expect(verdictOf(page)).not.toContainText("Per request");
  await expect(page.getByLabel("Requests served by the target")).toHaveValue("");
});

test("a deployment's blamed function leads to its place in the diff", async ({ page }) => {
  await open(page, { view: "deployments", service: "checkout" });
  await page.getByRole("link", { name: "best_promotion" }).click();
  await expect(page.getByRole("search").getByRole("status")).toContainText("10.0% → 40.0% of all");
});
