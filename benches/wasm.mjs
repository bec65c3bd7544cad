// Measures how long eggress takes on WebAssembly modules, and how much larger they are to download.
//
//     node benches/wasm.mjs target/release/eggress [-Os] MODULE.wasm...
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename } from "node:path";
import { gzipSync } from "node:zlib";

const [eggress, ...args] = process.argv.slice(2);
const flags = args.filter((arg) => arg.startsWith("-"));
const paths = args.filter((arg) => !arg.startsWith("-"));
const SAMPLES = 3;
const HEADER_BYTES = 8;

// Names and debugging data are not shipped to users, and would hide the growth of the code.
function withoutCustomSections(binary) {
  const kept = [binary.subarray(0, HEADER_BYTES)];
  for (let start = HEADER_BYTES; start < binary.length; ) {
    let [at, size, scale] = [start, 0, 1];
    do {
      size += (binary[++at] & 127) * scale;
      scale *= 128;
    } while (binary[at] & 128);
    const end = at + 1 + size;
    if (binary[start] !== 0) kept.push(binary.subarray(start, end));
    start = end;
  }
  return Buffer.concat(kept);
}

function optimize(path) {
  const started = performance.now();
  const binary = execFileSync(eggress, ["opt", "-j1", ...flags, path], { maxBuffer: Infinity });
  return { binary, seconds: (performance.now() - started) / 1000 };
}

const gzipped = (binary) => gzipSync(binary, { level: 9 }).length;
const percent = { style: "percent", signDisplay: "always", minimumFractionDigits: 1 };
const growth = (before, after) => (after / before - 1).toLocaleString("en", percent);

console.log("| Program | Bytes | Growth | Gzipped | Growth | Seconds |\n|---|--:|--:|--:|--:|--:|");
for (const path of paths) {
  const runs = Array.from({ length: SAMPLES }, () => optimize(path));
  const both = [readFileSync(path), runs[0].binary].map(withoutCustomSections);
  const sizes = [both.map((binary) => binary.length), both.map(gzipped)];
  const cells = sizes.flatMap(([before, after]) => [before.toLocaleString("en"), growth(before, after)]);
  const seconds = Math.min(...runs.map((run) => run.seconds)).toPrecision(2);
  console.log(`| ${[basename(path, ".wasm"), ...cells, seconds].join(" | ")} |`);
}
