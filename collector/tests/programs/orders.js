// orders MILLISECONDS: sorts, serialises and parses.
function sortOrders(seed) {
  const orders = Array.from({ length: 2000 }, (_, index) => ({ id: (index * 7919 + seed) % 2003, name: `order ${index}` }));
  orders.sort((a, b) => a.id - b.id);
  return JSON.parse(JSON.stringify(orders)).filter((order) => /7$/.test(order.name)).length;
}

for (let seed = 0; process.cpuUsage().user < process.argv[2] * 1000; seed++) sortOrders(seed);
