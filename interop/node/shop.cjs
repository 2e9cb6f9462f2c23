// A service that Pyroscope's Node SDK profiles.
// @ts-check
const Pyroscope = require("@pyroscope/nodejs");

/** @param {number} milliseconds */
function burn(milliseconds) {
  for (const end = Date.now() + milliseconds; Date.now() < end; );
}

function slow_checkout() {
  burn(2000);
}

function fast_lookup() {
  burn(1000);
}

Pyroscope.init({
  appName: "shop.node",
  serverAddress: process.env.SERVER,
  authToken: process.env.TOKEN,
  tenantID: "team-a",
  flushIntervalMs: 2000,
  tags: { region: "eu-west" },
  wall: { collectCpuTime: true },
});
Pyroscope.start();
Pyroscope.wrapWithLabels({ endpoint: "checkout" }, slow_checkout);
Pyroscope.wrapWithLabels({ span_id: "f0f067aa0ba902b7" }, fast_lookup);
const kept = Array.from({ length: 200_000 }, (_, id) => ({ id }));
// The heap is sent only when a window ends.
setTimeout(() => Pyroscope.stop().then(() => (kept.length = 0)), 3000);
