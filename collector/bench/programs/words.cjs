// words FILE ROUNDS: counts the words of a file, and sorts them by frequency.
const text = require("node:fs").readFileSync(process.argv[2], "utf8").slice(0, 6e6);

for (let round = 0; round < Number(process.argv[3]); round++) {
  const counts = new Map();
  for (const word of text.split(/\W+/)) counts.set(word, (counts.get(word) ?? 0) + 1);
  console.log(JSON.stringify([...counts].sort((a, b) => b[1] - a[1])));
}
