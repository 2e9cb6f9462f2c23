// Blocks its event loop half of the time.
const { execFileSync } = require("node:child_process");

class Report {
  convert() {
    execFileSync("sleep", ["0.05"]);
  }

  await() {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 50);
  }
}

function onTimer() {
  new Report().await();
  new Report().convert();
  setTimeout(onTimer, 50);
}

console.log("ready");
onTimer();
