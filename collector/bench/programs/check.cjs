// check PROJECT: has the TypeScript compiler check a project's sources, again and again.
const ts = require(require.resolve("typescript", { paths: [process.argv[2]] }));

const sources = ts.sys.readDirectory(`${process.argv[2]}/src`, [".ts"]);
const options = { strict: true, noEmit: true, skipLibCheck: true, target: ts.ScriptTarget.ES2022, types: [] };

function check() {
  ts.getPreEmitDiagnostics(ts.createProgram(sources, options));
  setImmediate(check);
}

// Node writes its own profile only at an orderly exit.
process.on("SIGINT", () => process.exit());
check();
