// Runs a program that eggress wrote as Wasm GC, on Node 22 or later:
//
//     eggress opt examples/programs/generator.eir -o generator.wasm
//     node examples/wasm_host.mjs generator.wasm 7
//
// Integer arguments are passed to `main` as `i64`.
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

function showFloat(value) {
  if (Object.is(value, -0)) return `-${showFloat(0)}`;
  const plain = value === 0 || Math.abs(Math.log10(Math.abs(value))) < 10;
  return plain ? value.toFixed(17) : value.toExponential(17);
}

// The imports from "eggress". Each finished line goes to `write`.
export function printers(write) {
  const words = [];
  return {
    print_bool: (value) => words.push(value !== 0),
    print_i32: (value) => words.push(value),
    print_i64: (value) => words.push(value),
    print_f32: (value) => words.push(showFloat(value)),
    print_f64: (value) => words.push(showFloat(value)),
    print_char: (value) => words.push(String.fromCodePoint(value)),
    print_is_null: (isNull) => words.push(isNull ? "null" : "<ref>"),
    print_line: () => write(words.splice(0).join(" ")),
  };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [file, ...args] = process.argv.slice(2);
  const { instance } = await WebAssembly.instantiate(readFileSync(file), { eggress: printers(console.log) });
  instance.exports.main(...args.map((arg) => (/^-?\d+$/.test(arg) ? BigInt(arg) : JSON.parse(arg))));
}
