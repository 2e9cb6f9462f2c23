import { expect } from "@playwright/test";

import { expectAccessible, graphOf, hoverFrame, parameter, test as base } from "./support/fixtures";
import { startServer } from "./support/programs";

const TRACE = "4bf92f3577b34da6a3ce929d0e0e4736";
const [CART, PAY] = ["00f067aa0ba902b7", "f00000000000000b"];

const test = base.extend<{ shop: string }>({
  // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
  shop: async ({}, use) => {
    const { url, stop } = await startServer("--trace-url", "https://traces.example/{trace}");
    try {
      const from = Math.floor(Date.now() / 1000) - 300;
      for (const [labels, body] of [
        [`span_id=${CART},trace_id=${TRACE},span_name=GET /cart`, "main;parse 10\nmain;draw 90"],
        [`span_id=${PAY},span_name=POST /pay`, "main;parse 40"],
        ["", "main;gc 60"],
      ] as const) {
        const query = new URLSearchParams({ name: `shop{${labels}}`, from: String(from), until: String(from + 10) });
        expect((await fetch(`${url}/ingest?${query.toString()}`, { method: "POST", body })).status).toBe(200);
      }
      await use(`${url}/?view=explore&service=shop&from=now-10m`);
    } finally {
      await stop();
    }
  },
});

test("a function lists its costliest spans, and each opens as a graph", async ({ page, shop }) => {
  await page.goto(`${shop}&function=parse`);
  await page.getByRole("button", { name: "Spans" }).click();
  const rows = page.getByRole("table", { name: "Spans" }).locator("tbody tr");
  await expect(rows).toHaveText([/POST \/pay400 ms100/, /GET \/cartTrace100 ms10\.0%/]);
  await expect(rows.getByRole("link", { name: "Trace" })).toHaveAttribute("href", `https://traces.example/${TRACE}`);
  await rows.getByRole("link", { name: "Trace" }).click({ trial: true });
  await expectAccessible(page);

  await rows.getByRole("link", { name: CART }).click();
  await expect(await hoverFrame(graphOf(page), [2, 0.5], "draw")).toContainText("90.0%");
  await page.getByRole("button", { name: "Remove the span" }).click();
  await expect(rows).toHaveCount(2);

  await page.getByLabel("Span or trace id").fill(TRACE);
  await page.keyboard.press("Enter");
  await expect(rows).toHaveCount(1);
  expect(parameter(page, "trace")).toBe(TRACE);

  await page.goto(`${shop}&span=99`);
  await expect(page.getByText("No samples of this span")).toBeVisible();
});

test("the table ranks a label's values, and a row filters by one", async ({ page, shop }) => {
  await page.goto(shop);
  await page.getByRole("button", { name: "Labels" }).click();
  const rows = page.getByRole("table", { name: "Values of a label" }).locator("tbody tr");
  await expect(rows).toHaveText([/GET \/cart1 s50\.0%/, /No span_name600 ms/, /POST \/pay400 ms/]);
  await expectAccessible(page);
  await rows.getByRole("link", { name: "POST /pay" }).click();
  await expect(await hoverFrame(graphOf(page), [2, 0.05], "parse")).toContainText("400 ms");
});
