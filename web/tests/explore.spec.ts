import { readFile } from "node:fs/promises";
import { gunzipSync } from "node:zlib";

import { expect, type Page } from "@playwright/test";

import { clickFrame, colourAt, dragAcross, graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";
import { DEPLOYMENT_SECONDS, HOSTS, upload } from "./support/seed";

// In version 1.0, handle_request (row 3) spans 10% to 100%, and below it lie, in tenths of the width:
// libz 1, parse_json 2, price_cart 2, render 2, send 2.
const CHECKOUT = { view: "explore", service: "checkout" };

const trailOf = (page: Page) => page.getByRole("navigation", { name: "Zoom trail" });
const rowsOf = (page: Page) => page.getByRole("table", { name: "Functions" }).locator("tbody tr");

test.describe("on version 1.0", () => {
  test.beforeEach(({ page, server }) => open(page, { ...CHECKOUT, ...server.before }));

  test("a frame has its weight in real units, its samples and its margin", async ({ page }) => {
    const tooltip = await hoverFrame(graphOf(page), [4, 0.3], "parse_json");
    await expect(tooltip).toContainText("Total2.67 min · 20.0%");
    await expect(tooltip).toContainText("Self2 min · 15.0%");
    await expect(tooltip).toContainText("0.267 cores");
    await expect(tooltip).toContainText("Samples16,000");
    await expect(tooltip).toContainText("± 1.6%");
    await expect(await hoverFrame(graphOf(page), [5, 0.9], "tcp_sendmsg")).toContainText("kernel");
    await expect(page.getByRole("region", { name: "Timeline" })).toContainText("1.33 cores on average");

    await page.getByTitle("Quality of the data").click();
    await expect(page.getByRole("dialog")).toContainText("Samples80,000");
  });

  test("a click zooms, and the trail, a reload and Back all keep their place", async ({ page }) => {
    await clickFrame(graphOf(page), [4, 0.5], "price_cart");
    await hoverFrame(graphOf(page), [5, 0.05], "best_promotion");
    await expect(rowsOf(page).filter({ hasText: "parse_json" })).toHaveCount(0);

    await page.reload();
    await hoverFrame(graphOf(page), [5, 0.95], "sales_tax");
    await trailOf(page).getByRole("link", { name: "handle_request" }).click();
    await hoverFrame(graphOf(page), [4, 0.95], "send");
    await page.goBack();
    await expect(trailOf(page).locator("[aria-current]")).toHaveText("price_cart");
    await page.goBack();
    await hoverFrame(graphOf(page), [1, 0.05], "janitor");
  });

  test("a search marks its matches, gives their share and steps through them", async ({ page }) => {
    const unmarked = await colourAt(graphOf(page), [5, 0.22]);
    await page.keyboard.press("/");
    await page.keyboard.type("^MALLOC|sweep");
    const result = page.getByRole("search").getByRole("status");
    await expect(result).toHaveText("20.0% of all · 3 found");
    await expect(rowsOf(page)).toHaveCount(2);
    expect(await colourAt(graphOf(page), [5, 0.22])).not.toEqual(unmarked);

    await page.keyboard.press("Enter");
    expect(parameter(page, "focus")).toBe("janitor;sweep");
    await page.getByRole("button", { name: "Previous match" }).click();
    await expect(result).toContainText("3 of 3");
    expect(parameter(page, "focus")).toContain("render;malloc");
  });

  test("the table sorts, and leads to a function's callers, callees and cost over time", async ({ page }) => {
    await expect(rowsOf(page).first()).toContainText("tcp_sendmsg");
    await page.getByRole("button", { name: "Total" }).click();
    await expect(rowsOf(page).first()).toContainText("90.0%");

    await rowsOf(page).getByRole("link", { name: "malloc" }).click();
    await hoverFrame(graphOf(page, "Callers"), [2, 0.25], "parse_json");
    await hoverFrame(graphOf(page, "Callers"), [2, 0.75], "render");
    await expect(page.getByRole("region", { name: "Timeline" })).toContainText("in malloc0.133 cores on average");

    await rowsOf(page).getByRole("link", { name: "price_cart" }).click();
    await hoverFrame(graphOf(page, "Callees"), [2, 0.75], "sales_tax");
    await page.getByRole("link", { name: "All functions" }).click();
    await hoverFrame(graphOf(page), [1, 0.05], "janitor");
  });

  test("stacks can lose their recursion, be inverted and be grouped", async ({ page }) => {
    const change = async (act: () => Promise<unknown>) => {
      await page.getByTitle("How stacks are shown").click();
      await act();
      await page.keyboard.press("Escape");
    };
    await hoverFrame(graphOf(page), [6, 0.7], "render");
    await change(() => page.getByLabel("Collapse recursion").check());
    await expect(async () => {
      await expect(await hoverFrame(graphOf(page), [4, 0.7], "render")).toContainText("Self2 min", { timeout: 500 });
    }).toPass();

    await change(() => page.getByLabel("Invert").check());
    await hoverFrame(graphOf(page), [1, 0.05], "best_promotion");
    await change(() => page.getByLabel("Group by").selectOption("module"));
    await expect(await hoverFrame(graphOf(page), [1, 0.9], "shop")).toContainText("60.0%");
    await change(() => page.getByLabel("Group by").selectOption("process"));
    await hoverFrame(graphOf(page), [1, 0.5], "worker");
  });

  test("the keyboard alone walks, zooms and inspects", async ({ page }) => {
    await graphOf(page).focus();
    for (const key of ["Down", "Down", "Down", "Down", "Right"]) await page.keyboard.press(`Arrow${key}`);
    await expect(page.locator("[aria-live]")).toContainText("price_cart");
    await page.keyboard.press("Enter");
    expect(parameter(page, "focus")).toBe("worker;main;handle_request;price_cart");
    await page.keyboard.press("Backspace");
    expect(parameter(page, "focus")).toBe("worker;main;handle_request");
    await page.keyboard.press("Escape");
    expect(parameter(page, "focus")).toBeNull();

    await rowsOf(page).first().getByRole("link").focus();
    for (const key of ["ArrowDown", "ArrowUp", "Enter"]) await page.keyboard.press(key);
    expect(parameter(page, "function")).toBe("tcp_sendmsg");
  });

  test("labels complete as they are typed, and filter", async ({ page }) => {
    await page.getByRole("combobox", { name: "Filter by label" }).fill("zo");
    await expect(page.getByRole("listbox").getByRole("option")).toHaveText([/zone=east, west/]);
    await page.keyboard.press("Enter");
    await expect(page.getByRole("listbox").getByRole("option")).toHaveText(["zone=east", "zone=west"]);
    await page.keyboard.press("ArrowDown");
    await page.keyboard.press("Enter");
    await expect(page.getByRole("region", { name: "Timeline" })).toContainText("1 core on average");
    await page.getByRole("button", { name: "Remove zone = west" }).click();
    await expect(page.getByRole("region", { name: "Timeline" })).toContainText("1.33 cores on average");
  });

  test("the view downloads in each format", async ({ page }) => {
    await clickFrame(graphOf(page), [4, 0.5], "price_cart");
    for (const format of ["SVG image", "Folded stacks", "pprof", "speedscope"]) {
      await page.getByRole("button", { name: "Download" }).click();
      const [download] = await Promise.all([
        page.waitForEvent("download"),
        page.getByRole("link", { name: format }).click(),
      ]);
      const bytes = await readFile(await download.path());
      const text = (format === "pprof" ? gunzipSync(bytes) : bytes).toString();
      expect(text, format).toContain("sales_tax");
      expect(text, format).not.toContain("parse_json");
    }
  });
});

test("the timeline splits by a label, marks deployments, and a drag chooses a range", async ({ page, server }) => {
  await open(page, { ...CHECKOUT, from: server.before.from, to: server.after.to });
  const timeline = page.getByRole("region", { name: "Timeline" });
  await page.getByLabel("Split by").selectOption("host");
  await expect(timeline.getByRole("list", { name: "Series" }).getByRole("link")).toHaveCount(HOSTS.length);
  await timeline.getByRole("link", { name: "web-2" }).click();
  expect(parameter(page, "match")).toBe('{host="web-2"}');

  await dragAcross(timeline, 0.502, 0.998);
  expect([parameter(page, "from"), parameter(page, "to")]).toEqual([server.after.from, server.after.to]);
  await expect(timeline).toContainText("0.5 cores on average");

  await timeline.getByRole("link", { name: "1.1" }).click();
  await expect(page.getByRole("region", { name: "Verdict" })).toContainText("Regressed");
});

test("the range picker takes a preset, or times in the reader's zone", async ({ page, server }) => {
  await open(page, CHECKOUT);
  await page.getByTitle("Time range", { exact: true }).click();
  await page.getByRole("button", { name: "Last 6 hours" }).click();
  expect(parameter(page, "from")).toBe("now-6h");

  const inKolkata = (time: number) => new Date((time + 5.5 * 3600) * 1000).toISOString().slice(0, 16);
  await page.getByTitle("Time range", { exact: true }).click();
  await page.getByLabel("From", { exact: true }).fill(inKolkata(server.deployed));
  await page.getByLabel("To", { exact: true }).fill(inKolkata(server.deployed + DEPLOYMENT_SECONDS));
  await page.getByRole("button", { name: "Apply" }).click();
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText("2 cores on average");
});

test("trimmed frames count in a search, and load on zooming", async ({ page }) => {
  await open(page, { view: "explore", service: "wide", search: "cold_" });
  await expect(page.getByRole("search").getByRole("status")).toHaveText("0.03% of all · 4 found");
  await clickFrame(graphOf(page), [2, 0.1], "cold");
  await expect(page.getByRole("status", { name: "Loading detail" })).toBeHidden();

  await open(page, { view: "explore", service: "wide", focus: "main;cold;cold_2" });
  await expect(await hoverFrame(graphOf(page), [3, 0.5], "cold_2")).toContainText("Rests on only 3 samples");
});

test("a live view shows what arrives", async ({ page, server }) => {
  const section = { service: "live", start: Math.floor(Date.now() / 1000) - 60 };
  await upload(server.url, [{ ...section, stacks: { "main;old": 10 } }]);
  await open(page, { view: "explore", service: "live" });
  await hoverFrame(graphOf(page), [2, 0.25], "old");
  await page.getByRole("button", { name: "Live" }).click();
  await upload(server.url, [{ ...section, start: section.start + 30, stacks: { "main;new": 10 } }]);
  await hoverFrame(graphOf(page), [2, 0.25], "new");
});
