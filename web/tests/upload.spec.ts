import { readFile } from "node:fs/promises";
import { gzipSync } from "node:zlib";

import { expect, type Page } from "@playwright/test";

import { graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";

async function drop(page: Page, name: string, text: string, others: Record<string, string> = {}) {
  const dataTransfer = await page.evaluateHandle(
    (files) => {
      const transfer = new DataTransfer();
      for (const [name, text] of Object.entries(files)) transfer.items.add(new File([text], name));
      return transfer;
    },
    { [name]: text, ...others },
  );
  // A real drag repeats its event too. The page takes files once it knows that this visitor may upload.
  await expect(async () => {
    await page.getByRole("main").dispatchEvent("dragover", { dataTransfer });
    await expect(page.getByText("Drop a profile to upload and open it")).toBeVisible({ timeout: 500 });
  }).toPass({ timeout: 12_000 });
  await page.getByRole("main").dispatchEvent("drop", { dataTransfer });
}

test.beforeEach(({ page }) => page.goto("/"));

test("a dropped file shows its progress and opens, apart from another of its name", async ({ page }) => {
  await page.route(
    "**/api/v1/profiles?*",
    async (route) => {
      await expect(page.getByRole("progressbar", { name: "Upload" })).toBeVisible();
      await route.continue();
    },
    { times: 1 },
  );
  await drop(page, "run.folded", "main;first 30\nmain;second 10\n");
  await expect(await hoverFrame(graphOf(page), [2, 0.5], "first")).toContainText("75.0%");

  await drop(page, "run.folded", "main;third 5\n");
  await expect(await hoverFrame(graphOf(page), [2, 0.5], "third")).toContainText("100%");
});

test("a folded download comes back with its type and unit", async ({ page, server }) => {
  await open(page, { view: "explore", service: "checkout", ...server.before });
  await page.getByRole("button", { name: "Download" }).click();
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Folded stacks" }).click(),
  ]);
  await drop(page, download.suggestedFilename(), await readFile(await download.path(), "utf8"));
  await expect.poll(() => parameter(page, "service")).toBe("uploads");
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
  expect(parameter(page, "type")).toBe("cpu");
  await expect(await hoverFrame(graphOf(page), [4, 0.3], "parse_json")).toContainText("Total2.67 min · 20.0%");
});

test("the button takes a compressed file with an awkward name", async ({ page }) => {
  const [chooser] = await Promise.all([
    page.waitForEvent("filechooser"),
    page.getByRole("button", { name: "Open a file" }).click(),
  ]);
  await chooser.setFiles({
    name: 'über "a=b",c.gz',
    mimeType: "application/gzip",
    buffer: gzipSync("main;packed 7\n"),
  });
  await hoverFrame(graphOf(page), [2, 0.5], "packed");
});

test("a bad file gets the server's reason", async ({ page }) => {
  await drop(page, "cut.folded", "main;a 1\nmain;b 2\nmain;c\n");
  await expect(page.getByRole("alert")).toContainText(/cut\.folded.*line 3/);
  await page.getByRole("button", { name: "Dismiss", exact: true }).click();
  await expect(page.getByRole("alert")).toBeHidden();
});

test("of several files each is tried, and each keeps its outcome", async ({ page }) => {
  await page.route("**/api/v1/profiles?*busy*", (route) => route.fulfill({ status: 503 }));
  await drop(page, "odd.folded", `not a stack\n${"main;odd 1\n".repeat(200)}`, {
    "cut.folded": "main;a 1\nmain;b 2\nmain;c\n",
    "busy.folded": "main;busy 1\n",
    "last.folded": "main;last 1\n",
  });
  await hoverFrame(graphOf(page), [2, 0.5], "last");
  const toasts = page.locator(".toast");
  await expect(toasts).toHaveText([
    /^odd\.folded.*line 1/,
    /^cut\.folded.*Check that it is a whole profile/,
    /^busy\.folded.*503The server could not take it just now/,
    /^last\.foldedOpen$/,
  ]);
  await toasts.first().getByRole("link", { name: "Open" }).click();
  await hoverFrame(graphOf(page), [2, 0.5], "odd");
});

test("a file with several events opens on the heaviest", async ({ page }) => {
  const sample = (period: number, event: string) =>
    `shop 1 10.000001: ${period} ${event}:\n\t4a10 main+0x1 (/bin/shop)\n\n`;
  await drop(page, "perf.txt", sample(40, "branch-misses") + sample(9000, "cycles") + sample(7, "page-faults"));
  await expect.poll(() => parameter(page, "type")).toBe("cycles");
});

test("a profile of Node.js opens as its CPU time", async ({ page }) => {
  const file = new URL("../../profile/tests/fixtures/node.cpuprofile", import.meta.url);
  await drop(page, "node.cpuprofile", await readFile(file, "utf8"));
  await expect(await hoverFrame(graphOf(page), [1, 0.97], "internal/timers.processTimers")).toContainText("69.2%");
  expect(parameter(page, "type")).toBe("cpu");
});
