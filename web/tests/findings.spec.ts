import { expect } from "@playwright/test";

import { expectAccessible, parameter, test } from "./support/fixtures";
import { startServer } from "./support/programs";
import { MARKUP, upload } from "./support/seed";

const HOUR = 3600;

/** Nine days of a profile an hour. For the last sixty hours, `inflate` has twice its tenth of a core. */
function history(service: string) {
  const end = Math.floor(Date.now() / 1000 / HOUR) * HOUR;
  const others = Object.fromEntries(Array.from({ length: 9 }, (_, index) => [`main;fn${index}`, 36_000]));
  return Array.from({ length: 9 * 24 }, (_, index) => {
    const isNew = index < 60;
    const stacks = { ...others, "main;read_body;libz.so.1`inflate": isNew ? 72_000 : 36_000 };
    return { service, start: end - (index + 1) * HOUR, seconds: HOUR, labels: { version: isNew ? "2" : "1" }, stacks };
  });
}

test("a library's regression is one finding, which leads to the comparison and can be dismissed", async ({ page }) => {
  test.slow();
  const { url, stop } = await startServer();
  try {
    await upload(url, [...history("shop"), ...history(MARKUP)]);
    await page.goto(url);
    const card = page.getByRole("region", { name: "Findings" });
    const rows = card.locator("tbody tr");
    await expect(rows).toHaveText([/^inflate libz.*called by read_body2 servicescpu\+0\.2 cores/], {
      timeout: 120_000,
    });
    await card.getByRole("button", { name: "2 services" }).click();
    const shop = rows.filter({ hasText: "shop" });
    await expect(shop).toContainText(/\+0\.1 cores \+100%.*9\.1%.*version=2/);
    await expect(rows.filter({ hasText: MARKUP })).toHaveCount(1);

    await page.reload();
    const grown = page.getByRole("table", { name: "Functions that grew" }).locator("tbody tr");
    await expect(grown).toHaveText([/^inflate libz.so.1\+0\.2 cores\+100%/]);
    await card.getByRole("button", { name: "2 services" }).click();
    await expectAccessible(page);
    await shop.getByRole("link").click();
    await expect(page.getByRole("link", { name: "read_body" }).first()).toBeVisible();
    expect([parameter(page, "view"), parameter(page, "focus")]).toEqual(["compare", "main;read_body;inflate"]);

    await page.goBack();
    await card.getByRole("button", { name: "Dismiss", exact: true }).click();
    await expect(card).toContainText("No function has got costlier");
    await card.getByRole("button", { name: "Dismissed" }).click();
    await card.getByRole("button", { name: "Restore" }).click();
    await expect(card).toContainText("No finding has been dismissed");
  } finally {
    await stop();
  }
});
