import { expect } from "@playwright/test";

import { expectAccessible, graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";
import { MARKUP, upload } from "./support/seed";

test("a capture is asked for, followed, opened and deleted", async ({ page, server, request }) => {
  const now = Math.floor(Date.now() / 1000);
  const recent = (host: string) => ({
    service: "search",
    start: now - 30,
    labels: { host, source: "collector" },
    stacks: { main: 1 },
  });
  await upload(server.url, [recent("s-1"), recent("s-2")]);
  try {
    await open(page, { view: "captures", service: "search" });
    await expect(page.getByText("No captures yet")).toBeVisible();
    await page.getByLabel("Seconds", { exact: true }).fill("600");
    await page.getByLabel("Samples a second").fill("100000");
    const button = page.getByRole("button", { name: "Start capture" });
    await button.click();
    await expect(page.getByRole("heading", { name: "CPU time at 100,000 Hz for 10 min" })).toBeVisible();
    // The second half of a double click, after a quick answer to the first.
    await expect(button).toBeEnabled();
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });

    // The test plays the two collectors.
    const id = parameter(page, "capture") ?? "";
    const report = (host: string, stage: string, samples = 0, message = "") =>
      request.post("/api/v1/captures/reports", {
        data: {
          id,
          host,
          collector: 1,
          stage,
          seconds: 600,
          frequency: stage === "refused" ? null : 1999,
          samples,
          message,
        },
      });
    await report("s-1", "running");
    await report("s-2", "refused", 0, MARKUP);
    const hosts = page.getByRole("table", { name: "Hosts" }).locator("tbody tr");
    await expect(hosts).toHaveText(["s-1Running", `s-2Refused${MARKUP}`]);
    await expect(page.getByRole("progressbar")).toHaveAttribute("value", /^0\.[5-9]/);
    await expect(page.getByRole("heading", { name: "CPU time at 1,999 Hz for 10 min" })).toBeVisible();
    await expect(page.getByRole("link", { name: "Flame graph" })).toBeHidden();
    await expectAccessible(page);

    const start = Date.now();
    const lines = ["flamekeep 1", "profile search", "type nanoseconds cpu", `window ${start} ${start + 1000}`];
    const data = `${lines.map((line) => `# ${line}\n`).join("")}main;rank 999 1000000000\n# end\n`;
    await request.post(`/api/v1/captures/profiles?id=${id}`, { data });
    await expect(page.getByRole("link", { name: "Flame graph" })).toBeVisible();
    await report("s-1", "done", 999);
    await expect(page.getByRole("region", { name: `Capture ${id}` })).toContainText(
      /Partly done.*2 hosts · 999 samples/,
    );
    await page.getByRole("link", { name: "Flame graph" }).click();
    await hoverFrame(graphOf(page), [2, 0.5], "rank");

    await page.getByRole("link", { name: "Captures" }).click();
    await expect(page.getByRole("region", { name: /^Capture / })).toHaveCount(1);
    await page.getByRole("link", { name: /^CPU time at/ }).click();
    await page.getByRole("button", { name: "Delete", exact: true }).click();
    await page.getByRole("button", { name: "Delete it and its profiles" }).click();
    await expect(page.getByText("No captures yet")).toBeVisible();
  } finally {
    await request.delete("/api/v1/services?service=search");
  }
});

test("a capture that cannot be started, or found, says why", async ({ page }) => {
  await open(page, { view: "captures", service: "wide", capture: "000000000000" });
  await expect(page.getByText("No such capture")).toBeVisible();
  await page.getByRole("button", { name: "Start capture" }).click();
  await expect(page.getByRole("alert")).toContainText(`no collector has sampled "wide" in the last two minutes`);
});
