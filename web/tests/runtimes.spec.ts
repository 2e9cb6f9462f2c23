import { expect, type Page } from "@playwright/test";

import { colourAt, expectAccessible, graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";
import { upload } from "./support/seed";

const [MAIN, PRICE, HASH] = ["com.shop.Main.run", "com.shop.Cart.price", "java.util.HashMap.hash"];
const main = `\`java\`t;com.shop\`${MAIN}\`fcom/shop/Main.java\`l9`;
const price = (line: number) => `com.shop\`${PRICE}\`fcom/shop/Cart.java\`l${line}\`s40`;
const hash = `java.util\`${HASH}\`fjava/util/HashMap.java\`l338`;

// In tenths of the width, row 2 has [compile] 1, [gc] 1 and Main.run 8. Below that lie Cart.price 7 and HashMap.hash 1.
const STACKS = {
  "`java`t;`[compile]`m;libjvm.so`Compile::Optimize": 100,
  "`java`t;`[gc]`m;libjvm.so`G1ParScanThreadState::trim_queue": 100,
  [`${main};${price(42)}`]: 200,
  [`${main};${price(44)};${hash}\`i`]: 400,
  [`${main};${price(45)};${price(45)};${price(42)}`]: 100,
  [`${main};${hash}`]: 100,
};

/** Long before the other tests' data, which it would otherwise add to. */
async function openJava(page: Page, server: { url: string; deployed: number }, service: string, view: object) {
  const starts = [0, 30].map((seconds) => server.deployed - 86_400 + seconds);
  await upload(
    server.url,
    starts.map((start) => ({ service, start, stacks: STACKS })),
  );
  await open(page, { view: "explore", service, ...view });
}

const rowsOf = (page: Page, name: string) => page.getByRole("table", { name, exact: true }).locator("tbody tr");

test("inlined calls fold into their callers in the graph, the table and the timeline", async ({ page, server }) => {
  await openJava(page, server, "folding", {});
  const row = rowsOf(page, "Functions").filter({ hasText: "HashMap.hash" });
  await hoverFrame(graphOf(page), [4, 0.5], HASH);
  await expect(row).toContainText("50.0%");

  await page.getByTitle("How stacks are shown").click();
  await page.getByLabel("Fold inlined calls").check();
  expect(parameter(page, "inlined")).toBe("fold");
  await page.reload();
  await expect(page.getByTitle("How stacks are shown")).toHaveText("Stacks: inlined folded");
  await expect(await hoverFrame(graphOf(page), [3, 0.5], PRICE)).toContainText("Self12 s · 60.0%");
  await expect(row).toContainText("10.0%");

  await row.getByRole("link").click();
  await hoverFrame(graphOf(page, "Callers"), [2, 0.1], MAIN);
  await expect(page.getByRole("region", { name: "Timeline" })).toContainText("2 s in all");
});

test("a package has one hue and one frame, and a runtime's own work stands out", async ({ page, server }) => {
  await openJava(page, server, "packages", {});
  const graph = graphOf(page);
  await expect(await hoverFrame(graph, [2, 0.15], "[gc]")).toContainText("Garbage collection");
  await expect(page.getByRole("list", { name: "Colours" })).toContainText("CompilationGarbage collection");
  const [compile, gc] = [await colourAt(graph, [2, 0.05]), await colourAt(graph, [2, 0.15])];
  expect(gc.red).toBeGreaterThan(2 * gc.green);
  expect(compile.green).toBeGreaterThan(2 * compile.red);

  await open(page, { view: "explore", service: "packages", group: "module" });
  await expect(await hoverFrame(graph, [2, 0.5], "com.shop")).toContainText("Self6 s · 30.0%");
  await expect(await hoverFrame(graph, [3, 0.5], "java.util")).toContainText("Total10 s · 50.0%");
  await hoverFrame(graph, [3, 0.15], "libjvm.so");
});

test("a function with no binary shows its hot lines, and asks for no symbols", async ({ page, server }) => {
  await openJava(page, server, "lines", { function: PRICE });
  await page.getByRole("link", { name: "Source and assembly" }).click();
  await expect(rowsOf(page, "Source")).toHaveText(["com/shop/Cart.java", "42.9%42.9%42", "57.1%44", "14.3%45"]);
  await expect(page.getByText("Shares are of its 14 s with callees.")).toBeVisible();
  await expect(page.getByRole("region", { name: "What is missing" })).toBeHidden();
  for (const colorScheme of ["light", "dark"] as const) {
    await page.emulateMedia({ colorScheme });
    await expectAccessible(page);
  }

  await rowsOf(page, "Functions").getByRole("link", { name: "HashMap.hash" }).click();
  await expect(page.getByText("It was inlined in 80.0% of that.")).toBeVisible();
});
