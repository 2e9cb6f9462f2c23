import { readFile } from "node:fs/promises";

import { expect, type Locator, type Page } from "@playwright/test";

import { test } from "./support/fixtures";
import { startServer } from "./support/programs";
import { upload } from "./support/seed";

async function downloaded(page: Page, link: Locator): Promise<string[]> {
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  return (await readFile(await download.path(), "utf8")).split("\n");
}

test("a cost review goes from the fleet's packages to a service's, in money and as CSV", async ({ page }) => {
  const server = await startServer("--core-price", "€30/month");
  try {
    const start = Math.floor(Date.now() / 600_000) * 600 - 1200;
    const stacks = { "main.serve;encoding/json.Marshal": 2250, "main.serve;=sum": 750 };
    await upload(
      server.url,
      ["shop", "mail"].map((service) => ({ service, start, labels: {}, stacks })),
    );
    await page.goto(`${server.url}/?from=${start}&to=${start + 30}`);
    await expect(page.getByRole("table", { name: "Services" }).locator("tbody tr").first()).toContainText("€30.00");

    const costliest = page.getByRole("region", { name: "Costliest code" });
    const rows = costliest.locator("tbody tr");
    await costliest.getByRole("button", { name: "Packages" }).click();
    await expect(rows.first()).toContainText(/^encoding\/json1\.5 cores75.*€45\.00/);
    await costliest.getByRole("button", { name: "Total" }).click();
    await expect(rows.first()).toContainText(/^main2 cores100.*€60\.00/);
    expect((await downloaded(page, costliest.getByRole("link", { name: "CSV" })))[1]).toMatch(/^"main",.*,60\.0+,"€"$/);

    await page.goto(`${server.url}/?view=explore&service=shop&from=${start}&to=${start + 30}`);
    const functions = page.getByRole("table", { name: "Functions" }).locator("tbody tr");
    await expect(functions.first()).toContainText(/Marshal.*0\.75€22\.50$/);
    await page.getByRole("button", { name: "Download" }).click();
    expect((await downloaded(page, page.getByRole("link", { name: "CSV" })))[2]).toMatch(/^"'=sum",/);
  } finally {
    await server.stop();
  }
});
