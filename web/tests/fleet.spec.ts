import { expect } from "@playwright/test";

import { graphOf, hoverFrame, open, test } from "./support/fixtures";
import { upload } from "./support/seed";

test.beforeEach(({ page, server }) => open(page, server.after));

test("services come by cores, with hosts and version, and lead to their flame graphs", async ({ page }) => {
  const rows = page.getByRole("table", { name: "Services" }).locator("tbody tr");
  await expect(rows.first()).toContainText(/^checkout2 cores[\d.]+%41\.1/);
  await expect(rows.first().getByRole("img", { name: "CPU of checkout over time" })).toBeVisible();

  await page.getByLabel("Find a service").fill("WID");
  await expect(rows).toHaveText([/^wideNo CPU time in this range/]);
  await rows.getByRole("link", { name: "wide" }).click();
  await hoverFrame(graphOf(page), [1, 0.5], "main");
});

test("the costliest function leads to its callers", async ({ page }) => {
  const first = page.getByRole("table", { name: "Costliest code" }).locator("tbody tr").first();
  await expect(first).toContainText(/best_promotion.*0\.8 cores/);
  await first.getByRole("link").click();
  await hoverFrame(graphOf(page, "Callers"), [2, 0.5], "price_cart");
});

test("of two profilers one is counted, and a link leads to the other", async ({ page, server }) => {
  const start = server.deployed - 3 * 3600;
  const measured = (source: string, samples: number) =>
    [start, start + 30].map((start) => ({ service: "twice", start, labels: { source }, stacks: { main: samples } }));
  await upload(server.url, [...measured("collector", 3000), ...measured("gospy", 2700)]);
  await open(page, { from: String(start), to: String(start + 60) });
  const row = page.getByRole("table", { name: "Services" }).locator("tbody tr").first();
  await expect(row).toContainText(/^twice.*collector is counted.*1 core/);

  await row.getByRole("link", { name: "gospy" }).click();
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText("0.9 cores on average over 1 min");
});

test("collectors say when they were heard, and what troubles them", async ({ page }) => {
  const collector = page.getByRole("region", { name: "Collectors" }).getByRole("listitem").filter({ hasText: "web-3" });
  await expect(collector).toContainText(/ago|just now/);
  await expect(collector).toContainText("Kernel stacks are hidden from this user");

  await page.clock.setFixedTime(Date.now() + 3 * 3600_000);
  await expect(collector).toContainText("Silent for 3 h");
});

test("a collector that has said goodbye is stopped, and not silent", async ({ page, server }) => {
  const facts = ["host=web-1", "target=the command make", "stopped=the command make ended"];
  await upload(
    server.url,
    [],
    facts.map((fact) => `# collector ${fact}`),
  );
  await page.clock.setFixedTime(Date.now() + 3 * 3600_000);
  await open(page, server.after);
  const collector = page.getByRole("region", { name: "Collectors" }).getByRole("listitem").filter({ hasText: "make" });
  await expect(collector).toContainText("Stopped: the command make ended.");
  await expect(collector).toContainText("3 h ago");
  await expect(collector).not.toContainText("Silent");
});
