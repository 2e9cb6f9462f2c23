import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";

import { expect } from "@playwright/test";

import { test } from "./support/fixtures";

const VIEWER = pathToFileURL(createRequire(import.meta.url).resolve("speedscope/dist/release/index.html"));

test("speedscope's own viewer opens the export, with the same times", async ({ page, request, server }) => {
  const query = new URLSearchParams({ service: "checkout", format: "speedscope", ...server.before });
  const exported = await request.get(`/api/v1/flamegraph?${query.toString()}`);

  // Of its views, only Sandwich has its figures as text.
  await page.goto(`${VIEWER.href}#view=sandwich`);
  await page
    .locator("input[type=file]")
    .setInputFiles({ name: "checkout.json", mimeType: "application/json", buffer: await exported.body() });

  const cells = page.locator("tr", { hasText: "parse_json" }).locator("td");
  await expect(cells).toHaveText(["2:40 (20%)", "2:00 (15%)", "parse_json"]);
});
