// node across.mjs ARGUMENT MODULE [HOST]: calls `run` of the last module, which may import the first
// as `m`. Prints how that ended, and then how often the first module allocated.
import { readFileSync } from "node:fs";

const [argument, ...files] = process.argv.slice(2);
const load = (file, m) => new WebAssembly.Instance(new WebAssembly.Module(readFileSync(file)), { m }).exports;
const first = load(files[0]);
const last = files[1] ? load(files[1], first) : first;
try {
  console.log(`gives ${last.run(Number(argument))}`);
} catch (error) {
  if (!(error instanceof WebAssembly.RuntimeError)) throw error;
  console.log("traps");
}
console.log(`${first.allocations.value}`);
