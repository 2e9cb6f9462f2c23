import { expect, type Page } from "@playwright/test";

import { filterBy, graphOf, hoverFrame, open, openTab, parameter, test } from "./support/fixtures";
import { upload } from "./support/seed";

const CHECKOUT = { view: "explore", service: "checkout" };

const timelineOf = (page: Page) => page.getByRole("region", { name: "Timeline" });
const rangeOf = (page: Page) => page.getByTitle("Time range", { exact: true });

test("the selection is the same after a round of all tabs", async ({ page, server }) => {
  const selection = { service: "checkout", type: "cpu", match: '{zone="west"}', ...server.before };
  await open(page, { view: "explore", ...selection });
  await expect(timelineOf(page)).toContainText("1 core on average");
  for (const tab of ["Code", "Counters", "Compare", "Deployments", "Captures", "Symbols", "Fleet", "Explore"]) {
    await openTab(page, tab);
    for (const [name, value] of Object.entries(selection)) expect(parameter(page, name), tab).toBe(value);
    if (tab !== "Fleet") await expect(page.getByRole("button", { name: "Remove zone = west" })).toBeVisible();
    // The range holds only 1.0, but deployments have times of their own.
    if (tab === "Compare") await expect(page.getByRole("region", { name: "Verdict" })).toContainText("Regressed");
  }
  await expect(timelineOf(page)).toContainText("1 core on average");
});

test("a link from Fleet opens the range that Fleet showed, with no filter", async ({ page, server }) => {
  // Alone, a service that ended so long ago would open on its own last hour.
  const start = Math.floor(Date.now() / 1000) - 45 * 60;
  await upload(server.url, [{ service: "batch", start, stacks: { nightly: 300 } }]);
  await open(page, { service: "checkout", type: "wall", match: '{zone="west"}' });
  await expect(rangeOf(page)).toContainText("Last hour");
  await page.getByLabel("Find a service").fill("batch");
  await page.getByRole("table", { name: "Services" }).getByRole("link", { name: "batch" }).click();
  await hoverFrame(graphOf(page), [1, 0.5], "nightly");
  await expect(rangeOf(page)).toContainText("Last hour");
});

for (const [what, view] of [
  ["whole hosts", { view: "counters", service: "[host]" }],
  ["a capture's type", { view: "explore", service: "checkout@capture-0123456789ab", type: "page-faults" }],
  ["one version", { ...CHECKOUT, match: '{version="1.1"}' }],
] as const) {
  test(`a tab that cannot show ${what} leaves that out`, async ({ page }) => {
    await open(page, view);
    await expect(page.getByRole("combobox", { name: "Service" })).toHaveValue(view.service);
    await openTab(page, "Deployments");
    await expect(page.getByRole("combobox", { name: "Service" })).not.toHaveValue(/host|capture/);
    await page.getByRole("combobox", { name: "Service" }).selectOption("checkout");
    await expect(page.getByRole("link", { name: "Regressed" })).toBeVisible();
    expect([parameter(page, "type"), parameter(page, "match")]).toEqual([null, null]);
  });
}

test("the filter takes several matchers at once, and two values of a label mean either", async ({ page, server }) => {
  await open(page, { ...CHECKOUT, ...server.before });
  await filterBy(page, 'zone="west",host="web-2"');
  expect(parameter(page, "match")).toBe('{zone="west",host="web-2"}');
  await expect(timelineOf(page)).toContainText("0.333 cores on average");

  await page.getByRole("combobox", { name: "Filter by label" }).fill("host=");
  await expect(page.getByRole("listbox").getByRole("option")).toHaveText(["host=web-2", "host=web-3", "host=web-4"]);
  await filterBy(page, "host=web-3 ");
  expect(parameter(page, "match")).toBe('{zone="west",host=~"web-2|web-3"}');
  await expect(timelineOf(page)).toContainText("0.667 cores on average");
});
