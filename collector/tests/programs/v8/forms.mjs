// One stack, through a function of each form. This dash makes the source two bytes a character: —

function spin() {
  while (process.cpuUsage().user < 700_000) for (let index = 0; index < 1e6; index++);
}

const generated = new Function('next', 'next();');

const literal = {
  method() {
    generated(spin);
  },
};

function Legacy() {}
Legacy.prototype.price = function () {
  literal.method();
};

class Base {
  handler = () => {
    const inner = function () {
      new Legacy().price();
    };
    inner();
  };

  constructor() {
    this.#secret();
  }

  #secret() {
    return this.total;
  }

  get total() {
    return this.handler();
  }
}

class Shop extends Base {
  static open() {
    return new Shop();
  }
}

function* numbers() {
  yield Shop.open();
}

const arrow = () => [...numbers()];

export default function start() {
  arrow();
}

start();
