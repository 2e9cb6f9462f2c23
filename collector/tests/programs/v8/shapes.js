// shapes CASE SECONDS: each case spends so much CPU time in stacks of a known shape.
const fs = require('node:fs');
const vm = require('node:vm');
const { Worker, isMainThread, workerData } = require('node:worker_threads');

const [which, seconds] = isMainThread ? process.argv.slice(2) : workerData;

function spin(count) {
  let sum = 1;
  for (let index = 0; index < count; index++) sum = (Math.imul(sum, 31) + index) % 1000003; // the loop
  return sum;
}

class Cart {
  price(count) {
    const most = spin(3 * count); // three quarters
    return most + spin(count); // one quarter
  }
}

const cart = new Cart();

function repeat(work) {
  const end = process.cpuUsage().user + seconds * 1e6;
  while (process.cpuUsage().user < end) work();
}

// Until the collector has attached, stacks are native.
function awaitCollector() {
  while (process.cpuUsage().user < 5e5);
}

function split() {
  let sum = 0;
  for (let round = 0; round < 200; round++) sum += cart.price(500);
  return sum;
}

function descend(depth) {
  return depth ? descend(depth - 1) + 1 : repeat(split) ?? 0;
}

// Each colour's function is called only by its own caller, and is compiled anew each time.
const compile = (colour) =>
  vm.runInThisContext(`(function ${colour}(spin, count) { return spin(count) + 1; }) // ${Math.random()}`, `${colour}.js`);

function asRed(red) {
  for (let round = 0; round < 3000; round++) red(spin, 300);
}

function asTan(tan) {
  for (let round = 0; round < 3000; round++) tan(spin, 300);
}

function total(item) {
  return spin(200) + item.amount;
}

function größe_价格() {
  repeat(split);
}

const cases = {
  tiers() {
    repeat(split);
  },
  anonymous() {
    const first = Array.of(() => split() + 1);
    const second = Array.of(() => split() + 2);
    repeat(function both() {
      first[0]();
      second[0]();
    });
  },
  builtins() {
    const numbers = Array.from({ length: 300 }, (_, index) => (index * 7919) % 307);
    const compare = (left, right) => left - right + (spin(200) & 0);
    const revive = (_, value) => (spin(2000), value);
    const text = 'ab'.repeat(1000);
    repeat(function each() {
      numbers.slice().sort(compare);
      JSON.parse(JSON.stringify(numbers), revive);
      /(a|b)*c/.test(text.slice(1000));
    });
  },
  kernel() {
    awaitCollector();
    const [zeros, buffer] = [fs.openSync('/dev/zero'), Buffer.alloc(1 << 22)];
    for (const end = process.cpuUsage().system + seconds * 1e6; process.cpuUsage().system < end; ) {
      fs.readSync(zeros, buffer);
    }
  },
  addon() {
    awaitCollector();
    const addon = require(`${process.cwd()}/addon.node`);
    repeat(function outer() {
      addon.crunch(split);
    });
  },
  workers() {
    for (const name of ['tiers', 'unicode']) new Worker(__filename, { workerData: [name, seconds] });
  },
  async promises() {
    for (const end = process.cpuUsage().user + seconds * 1e6; process.cpuUsage().user < end; split()) {
      await new Promise(setImmediate);
    }
  },
  collect() {
    const kept = Array.from({ length: 50_000 }, (_, index) => ({ index }));
    repeat(function churn() {
      gc();
      for (let round = 0; round < 20; round++) new Function(`${'if (a) b(c + 1);'.repeat(500)} // ${Math.random()}`);
      return kept.length;
    });
  },
  reuse() {
    repeat(function alternate() {
      asRed(compile('red'));
      gc();
      asTan(compile('tan'));
      gc();
    });
    // Whether any of those was still there when its sample was read is luck. These stay.
    const [red, tan] = [compile('red'), compile('tan')];
    repeat(function alternate() {
      asRed(red);
      asTan(tan);
    });
  },
  deoptimise() {
    let round = 0;
    repeat(function reshape() {
      const item = { [`key${round++}`]: 0, amount: round % 2 ? 1 : 0.5 };
      for (let index = 0; index < 2000; index++) total(item);
    });
  },
  deep() {
    descend(2000); // More than is copied of the stack.
  },
  tooDeep() {
    descend(5000);
  },
  unicode() {
    größe_价格();
  },
  waiting() {
    split();
    console.log('ready');
    process.stdin.resume().on('end', function resume() {
      repeat(split);
    });
  },
};

cases[which]();
