import { expect } from "@playwright/test";

import { clickFrame, expectAccessible, graphOf, hoverFrame, open, test } from "./support/fixtures";
import { startServer } from "./support/programs";
import { MARKUP, upload } from "./support/seed";

test("an empty server shows the command to paste, then its first data, then that it has gone", async ({ page }) => {
  const empty = await startServer();
  try {
    await page.goto(`${empty.url}/?view=explore`);
    await expect(page.getByText(`sudo flamekeep-collector --server ${empty.url}`)).toBeVisible();
    await expectAccessible(page);
    await upload(empty.url, [{ service: "first", start: Math.floor(Date.now() / 1000) - 30, stacks: { hello: 1 } }]);
    await hoverFrame(graphOf(page), [1, 0.5], "hello");
  } finally {
    await empty.stop();
  }
  await expect(page.getByRole("alert").first()).toContainText("The server did not answer");
  await hoverFrame(graphOf(page), [1, 0.5], "hello");
});

for (const [view, reason, remedy] of [
  [{ from: "now-9d", to: "now-8d" }, "No data in this time range", "Go to the nearest data"],
  [{ match: '{host="nowhere"}' }, "No profiles have these labels", "Remove the filters"],
  [{ type: "cycles" }, "No profiles of type cycles", "Show what it has"],
  [{ match: '{host=~"("}' }, "The server refused this view", "Reset filters and range"],
] as const) {
  test(`"${reason}" leads back to data`, async ({ page }) => {
    await open(page, { view: "explore", service: "checkout", ...view });
    await expect(page.getByRole("heading", { name: reason })).toBeVisible();
    await page.getByRole("link", { name: remedy }).click();
    await hoverFrame(graphOf(page), [1, 0.5], "worker");
  });
}

test("a request that failed can be tried again", async ({ page }) => {
  await page.route("**/api/v1/flamegraph?*", (route) => route.fulfill({ status: 502, body: "<h1>Bad Gateway</h1>" }), {
    times: 1,
  });
  await open(page, { view: "explore", service: "checkout", from: "now-1h" });
  await expect(page.getByRole("alert")).toHaveText("The request failed with status 502");
  await page.getByRole("button", { name: "Try again" }).click();
  await hoverFrame(graphOf(page), [1, 0.5], "worker");
});

test("names and labels that look like markup stay text", async ({ page }) => {
  const expectOnlyText = () => expect(page.getByRole("main").locator("img")).toHaveCount(0);
  await page.goto("/");
  await expect(page.getByRole("region", { name: "Collectors" })).toContainText(MARKUP);
  await expectOnlyText();

  await page.getByRole("table", { name: "Services" }).getByRole("link", { name: MARKUP }).first().click();
  await page.getByLabel("Split by").selectOption("host");
  await page.getByRole("list", { name: "Series" }).getByRole("link", { name: MARKUP }).click();
  await clickFrame(graphOf(page), [1, 0.5], MARKUP);
  await hoverFrame(graphOf(page), [1, 0.5], MARKUP);
  await expectOnlyText();

  await page.getByRole("link", { name: "Deployments", exact: true }).click();
  await expect(page.getByRole("table", { name: "Deployments" })).toContainText(MARKUP);
  await expectOnlyText();
  await expect(page).toHaveTitle(`${MARKUP} · Deployments · Flamekeep`);
});

test("the page works under a path prefix", async ({ page, server }) => {
  await page.route("**/*", async (route) => {
    const url = route.request().url();
    if (!url.startsWith(`${server.url}/ops/flames/`)) throw new Error(`${url} is outside the prefix`);
    await route.fulfill({ response: await route.fetch({ url: url.replace("/ops/flames", "") }) });
  });
  await page.goto("/ops/flames/?view=explore&service=checkout");
  await hoverFrame(graphOf(page), [1, 0.5], "worker");
  await page.getByRole("link", { name: "Fleet" }).click();
  await expect(page).toHaveURL("/ops/flames/?service=checkout");
  await page.unrouteAll({ behavior: "ignoreErrors" });
});
