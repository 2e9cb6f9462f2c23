import { expect, type Page } from "@playwright/test";

import { clickFrame, colourAt, graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";
import { upload } from "./support/seed";

const rowsOf = (page: Page) => page.getByRole("table", { name: "Functions" }).locator("tbody tr");

/** Long before the data of the other tests. */
function store(server: string, service: string, stacks: Record<string, number>, labels = {}) {
  return upload(server, [{ service, start: Math.floor(Date.now() / 1000) - 86_400, stacks, labels }]);
}

test("Self is on the frame that ran, in callers and in the inverted graph", async ({ page, server }) => {
  await store(server.url, "reader", { "main;read": 60, "main;read;copy": 40 });
  await open(page, { view: "explore", service: "reader", function: "read" });
  await expect(await hoverFrame(graphOf(page, "Callers"), [1, 0.5], "read")).toContainText("Self600 ms");
  await expect(await hoverFrame(graphOf(page, "Callers"), [2, 0.5], "main")).toContainText(/Total1 s · 100%(?!Self)/);

  await open(page, { view: "explore", service: "reader", invert: "1" });
  await expect(await hoverFrame(graphOf(page), [1, 0.7], "read")).toContainText("Self600 ms");
  await expect(await hoverFrame(graphOf(page), [2, 0.7], "main")).toContainText(/Total600 ms · 60\.0%(?!Self)/);
});

test("functions of one name stay apart in a zoom, in the table and on Code", async ({ page, server }) => {
  await store(server.url, "namesakes", { "shop`main;libtax.so`helper": 25, "shop`main;shop`helper": 75 });
  await open(page, { view: "explore", service: "namesakes" });
  await clickFrame(graphOf(page), [2, 0.1], "helper");
  await expect(rowsOf(page)).toHaveText([/^helper libtax\.so250 ms/, /^main shop0.*250 ms/]);

  await open(page, { view: "code", service: "namesakes" });
  await rowsOf(page).getByRole("link", { name: "helper libtax.so" }).click();
  await expect(page.getByText("250 ms of its own")).toBeVisible();
  await expect(rowsOf(page)).toHaveCount(2);
  await expect(rowsOf(page).and(page.locator(".current"))).toHaveText(/libtax/);
  await page.getByRole("link", { name: "Callers and callees" }).click();
  await expect(rowsOf(page).and(page.locator(".current"))).toHaveText(/libtax/);
});

test("a search finds trimmed frames, shows the way to them and steps through them", async ({ page }) => {
  await open(page, { view: "explore", service: "wide" });
  await hoverFrame(graphOf(page), [2, 0.1], "cold");
  const plain = await colourAt(graphOf(page), [2, 0.1]);
  await page.getByLabel("Search functions").fill("cold_");
  const result = page.getByRole("search").getByRole("status");
  await expect(result).toHaveText("0.03% of all · 4 found");
  expect(await colourAt(graphOf(page), [2, 0.1])).toEqual(plain);
  await page.keyboard.press("Enter");
  await expect(result).toContainText("1 of 4");
  await hoverFrame(graphOf(page), [3, 0.5], "cold_0");
});

test("a deep zoom keeps every URL short, and its link opens the same frame", async ({ page, server }) => {
  const callers = Array.from({ length: 300 }, (_, depth) => `shop::pricing::Rules<Cart,Größe🛒>::apply_step_${depth}`);
  await store(server.url, "deep", { [`${callers.join(";")};needle;leaf`]: 10, [`${callers.join(";")};other`]: 30 });
  const lengths: number[] = [];
  page.on("request", (request) => lengths.push(request.url().length));
  await open(page, { view: "explore", service: "deep", search: "needle" });
  await page.getByRole("button", { name: "Next match" }).click();
  await page.getByRole("button", { name: "Clear the search" }).click();
  await page.reload();
  const trail = page.getByRole("navigation", { name: "Zoom trail" });
  await expect(trail.locator("[aria-current]")).toHaveText("needle");
  await expect(rowsOf(page).first()).toHaveText(/^leaf\s*100 ms/);
  await trail.getByRole("link", { name: "apply_step_299" }).click();
  await expect(rowsOf(page).first()).toHaveText(/^other\s*300 ms/);
  expect(Math.max(...lengths)).toBeLessThan(2500);
});

test("the Table pane opens a function's callers, and leads back", async ({ page, server }) => {
  await open(page, { view: "explore", service: "checkout", panes: "table", ...server.before });
  await rowsOf(page).getByRole("link", { name: "malloc" }).click();
  await hoverFrame(graphOf(page, "Callers"), [2, 0.25], "parse_json");
  await page.getByRole("link", { name: "All functions" }).click();
  await expect(page.getByRole("application")).toHaveCount(0);
  expect(parameter(page, "panes")).toBe("table");
});

test("the table scrolls to its last row, and Code searches beyond it", async ({ page }) => {
  await open(page, { view: "explore", service: "wide" });
  await page.getByText("The costliest 100.").scrollIntoViewIfNeeded();
  await expect(rowsOf(page).getByRole("link")).toHaveCount(100);
  await expect(rowsOf(page).getByRole("link").last()).toBeInViewport();

  await open(page, { view: "code", service: "wide" });
  await expect(rowsOf(page).last()).toContainText("Search to find the others");
  await page.getByLabel("Search functions").fill("cold_3");
  await rowsOf(page).getByRole("link", { name: "cold_3" }).click();
  await expect(page.getByText("30 ms of its own")).toBeVisible();
});

test("names that are shortened or cut can still be read, and a long range has its years", async ({ page, server }) => {
  const version = `release-${"0123456789abcdef".repeat(8)}`;
  await store(server.url, "jvm", { [String.raw`com/shop/Cart.price(Ljava/lang/String\x3bI)V`]: 1 }, { version });
  const to = Math.floor(Date.now() / 1000);
  await open(page, {
    view: "explore",
    service: "jvm",
    match: `{version="${version}"}`,
    from: String(to - 370 * 86_400),
    to: String(to),
  });
  await expect(rowsOf(page).getByRole("link")).toHaveText("Cart.price");
  await expect(page.getByTitle("Time range", { exact: true })).toHaveText(/, \d{4}, .* – .*, \d{4}, /);
  const chip = page.locator(".chip .ellipsis");
  await chip.hover();
  await expect(chip).toHaveAttribute("title", new RegExp(version));
});
