import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";

import { expect } from "@playwright/test";

import { expectAccessible, graphOf, hoverFrame, test } from "./support/fixtures";
import { startServer } from "./support/programs";
import { upload } from "./support/seed";

test("a link leads through the sign-in to its view, until the token is revoked", async ({ page, context }) => {
  const server = await startServer("--public-url", "http://localhost/flames");
  const url = `${server.url}/flames`;
  try {
    const start = Math.floor(Date.now() / 1000) - 60;
    await upload(
      url,
      ["shop", "vault"].map((service) => ({
        service,
        start,
        stacks: { [`${service}_work;app\`app+0x10\`u\`o10\`babcd`]: 1 },
      })),
    );
    const makeToken = async (grant: object, headers = {}) => {
      const response = await fetch(`${url}/api/v1/tokens`, { method: "POST", headers, body: JSON.stringify(grant) });
      return ((await response.json()) as { token: string }).token;
    };
    const admin = { Authorization: `Bearer ${await makeToken({ name: "admin", scopes: ["admin"] })}` };
    const token = await makeToken({ name: "shop-team", scopes: ["read", "ingest"], services: ["shop"] }, admin);
    const signIn = async (text: string) => {
      await page.getByLabel("Token", { exact: true }).fill(text);
      await page.getByRole("button", { name: "Sign in" }).click();
    };

    await page.goto(`${url}?view=explore&service=shop`);
    await signIn("wrong");
    await expect(page.getByRole("alert")).toContainText("unknown");
    await expectAccessible(page);
    await signIn(token);
    await hoverFrame(graphOf(page), [1, 0.5], "shop_work");
    expect(await context.cookies()).toMatchObject([{ httpOnly: true, sameSite: "Strict", path: "/flames/api/v1" }]);
    await expect(page.getByRole("button", { name: "Open a file" })).toBeHidden();

    await page.getByRole("link", { name: "Captures" }).click();
    await expect(page.getByText("takes a token with the scope admin")).toBeVisible();
    await expect(page.getByRole("button", { name: "Start capture" })).toBeHidden();
    await page.getByRole("link", { name: "Symbols" }).click();
    await expect(page.getByText("FLAMEKEEP_TOKEN=$INGEST_TOKEN flamekeep symbols upload")).toBeVisible();

    await page.getByRole("link", { name: "Fleet" }).click();
    await expect(page.getByRole("table", { name: "Services" })).toContainText("shop");
    await expectAccessible(page);
    await expect(page.getByRole("main")).not.toContainText(/vault|refused/);

    await page.getByRole("button", { name: "Your token" }).click();
    await expect(page.getByRole("dialog", { name: "Your token" })).toContainText("shop-team");
    await page.getByRole("button", { name: "Sign out" }).click();
    await expect(page.getByLabel("Token", { exact: true })).toBeVisible();
    await expect(page.getByText("Your session has expired")).toBeHidden();
    await signIn(token);
    await expect(page.getByRole("table", { name: "Services" })).toBeVisible();
    await fetch(`${url}/api/v1/tokens?name=shop-team`, { method: "DELETE", headers: admin });
    await expect(page.getByRole("heading", { name: "Sign in to Flamekeep" })).toBeVisible({ timeout: 60_000 });
    await expect(page.getByText("Your session has expired, or its token was revoked")).toBeVisible();
  } finally {
    await server.stop();
  }
});

test("another page on this machine cannot write to an open server", async ({ page, server }) => {
  const form = `<form method="post" enctype="text/plain" action="${server.url}/api/v1/profiles?service=planted">
    <input name="main" value=" 1"><button>Send</button></form>`;
  const site = createServer((_, response) => response.setHeader("Content-Type", "text/html").end(form));
  await once(site.listen(0, "127.0.0.1"), "listening");
  try {
    await page.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}/`);
    await page.getByRole("button").click();
    await expect(page.getByText("cross_site")).toBeVisible();
  } finally {
    site.close();
  }
});

test("a flame graph that the server draws zooms, in an origin of its own", async ({ page }) => {
  await page.goto("/api/v1/flamegraph?service=checkout&format=svg");
  await page.locator("#frames g", { hasText: "price_cart" }).click();
  await expect(page.locator("#unzoom")).not.toHaveClass("hide");
  expect(await page.evaluate(() => origin)).toBe("null");
});
