import { expect, type Page } from "@playwright/test";

import { expectAccessible, graphOf, hoverFrame, open, parameter, test } from "./support/fixtures";
import { upload } from "./support/seed";

const WORKER = "`worker`t;shop`work";
const CHECKOUT = `${WORKER};shop\`checkout`;

/** 3,000 samples are one thread. */
const THREADS: Record<"running" | "network" | "lock" | "idle", Record<string, number>> = {
  running: { [`${CHECKOUT};shop\`price`]: 600 },
  network: { [`${CHECKOUT};shop\`charge_card;libc.so.6\`recv`]: 2400 },
  lock: { [`${CHECKOUT};shop\`reserve_stock;libc.so.6\`pthread_mutex_lock`]: 9000 },
  idle: { [`${WORKER};libc.so.6\`pthread_cond_wait`]: 108_000 },
};

/** Long before the other tests' data, which it would otherwise add to. */
async function openService(page: Page, server: { url: string; deployed: number }, service: string, threads = THREADS) {
  const from = server.deployed - 86_400;
  const sections = [from, from + 30].flatMap((start) => {
    const ofState = ([state, stacks]: [string, Record<string, number>]) => ({ labels: { state }, stacks });
    return [
      { service, start, stacks: threads.running },
      ...Object.entries(threads).map((entry) => ({ service, start, type: "wall", ...ofState(entry) })),
    ];
  });
  await upload(server.url, sections);
  await open(page, { view: "explore", service, from: String(from), to: String(from + 60) });
  await page.getByRole("link", { name: "Where threads wait" }).click();
}

const rowOf = (page: Page, name: string) =>
  page.getByRole("table", { name: "Functions", exact: true }).locator("tbody tr").filter({ hasText: name });

test("one click shows who holds a lock and who waits for it, without the idle threads", async ({ page, server }) => {
  await openService(page, server, "incident");
  const states = page.getByRole("region", { name: "Thread states" });
  await expect(states).toContainText("40 threads on average");
  await expect(states.getByRole("link")).toHaveText(["idle 36", "lock 3", "network 0.8", "running 0.2"]);
  await expect(page.getByRole("list", { name: "Series" })).toHaveText("locknetworkrunning");
  await hoverFrame(graphOf(page), [4, 0.1], "charge_card");
  await hoverFrame(graphOf(page), [4, 0.6], "reserve_stock");
  await expect(rowOf(page, "pthread_mutex_lock")).toContainText("75.0%");
  await expect(page.getByRole("note")).toBeHidden();
  await expectAccessible(page);

  await states.getByLabel("Show idle threads").check();
  await expect(rowOf(page, "pthread_cond_wait")).toContainText("90.0%");
  await expect(states).toContainText("40 threads on average");

  await states.getByRole("link", { name: "network" }).click();
  await expect(rowOf(page, "recv")).toContainText("100%");
  await expect(states.getByRole("link")).toHaveCount(4);

  await page.getByLabel("Type").selectOption("cpu");
  await expect(rowOf(page, "price")).toContainText("100%");
  expect([parameter(page, "match"), parameter(page, "by")]).toEqual([null, null]);
});

test("a Go service is told where its goroutines' waits are", async ({ page, server }) => {
  const running = { "`api`t;api`runtime.goexit;api`main.serve": 600 };
  await openService(page, server, "goroutines", { ...THREADS, running });
  await expect(page.getByRole("note")).toContainText("mutex and block profiles");
});
