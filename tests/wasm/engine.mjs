// node engine.mjs FILE: runs the job that the JSON file describes, and prints its result as JSON.
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { printers } from "../../examples/wasm_host.mjs";

const compile = (hex) => new WebAssembly.Module(Buffer.from(hex, "hex"));
const instantiate = (hex, imports) => new WebAssembly.Instance(compile(hex), imports).exports;

// How an action ended: with its values, or with the kind of its failure.
function attempt(action) {
  try {
    return { values: action() };
  } catch (error) {
    if (error instanceof WebAssembly.RuntimeError) return { failure: "trap", memory: error.message.includes("too large") };
    if (error instanceof WebAssembly.Exception) return { failure: "exception" };
    if (error instanceof WebAssembly.LinkError) return { failure: "unlinkable" };
    return { failure: `${error}` };
  }
}

function spectest() {
  const global = (value, number) => new WebAssembly.Global({ value }, number);
  const printers = ["", "_i32", "_i64", "_f32", "_f64", "_i32_f32", "_f64_f64"];
  return {
    ...Object.fromEntries(printers.map((suffix) => [`print${suffix}`, () => {}])),
    global_i32: global("i32", 666),
    global_i64: global("i64", 666n),
    global_f32: global("f32", 666.6),
    global_f64: global("f64", 666.6),
    table: new WebAssembly.Table({ element: "anyfunc", initial: 10, maximum: 20 }),
    table64: new WebAssembly.Table({ element: "anyfunc", address: "i64", initial: 10n, maximum: 20n }),
    memory: new WebAssembly.Memory({ initial: 1, maximum: 2 }),
  };
}

// Numbers travel as bits. An adapter, where there is one, keeps JavaScript from touching a NaN.
const view = new DataView(new ArrayBuffer(8));
const hosts = [];
const host = (number) => (hosts[number] ??= { number });

function toEngine({ type, bits, extern }, adapted) {
  if (bits === undefined) return [extern === undefined ? null : host(extern)];
  const big = BigInt(bits);
  if (type === "v128") return [BigInt.asIntN(64, big), BigInt.asIntN(64, big >> 64n)];
  view.setBigUint64(0, big, true);
  if (type === "i32" || (type === "f32" && adapted)) return [view.getInt32(0, true)];
  if (type === "i64" || adapted) return [view.getBigInt64(0, true)];
  return [type === "f32" ? view.getFloat32(0, true) : view.getFloat64(0, true)];
}

function takeBits(type, values, adapted) {
  const value = values.shift();
  if (type === "v128") return BigInt.asUintN(64, value) | (BigInt.asUintN(64, values.shift()) << 64n);
  if (adapted || type[0] === "i") return BigInt(value);
  type === "f32" ? view.setFloat32(0, value, true) : view.setFloat64(0, value, true);
  return view.getBigUint64(0, true);
}

function takeMatch(expected, values, adapted) {
  if (expected.either) {
    const rest = expected.either.map((one) => [one, [...values]]).find(([one, rest]) => takeMatch(one, rest, adapted));
    return rest !== undefined && (values.splice(0, Infinity, ...rest[1]), true);
  }
  if (expected.mask) return (takeBits(expected.type, values, adapted) & BigInt(expected.mask)) === BigInt(expected.bits);
  const value = values.shift();
  if (expected.extern !== undefined) return value === host(expected.extern);
  return expected.kind === "null" ? value === null : value !== null && (!expected.kind || typeof value === expected.kind);
}

// Gives the number of assertions that held, and a line for each command that failed.
function script(commands) {
  const registry = new Proxy({ spectest: spectest() }, { get: (known, name) => known[name] ?? {} });
  const definitions = new Map(), instances = new Map();
  const create = (name, module) => {
    const instance = { exports: instantiate(module.binary, registry), adapters: module.adapters, adapted: new Map() };
    instances.set(name, instance).set(null, instance);
    return [];
  };
  // An adapter cannot import a function whose type is a subtype or in a group.
  function adapterOf({ on, invoke }) {
    const { exports, adapters, adapted } = instances.get(on);
    const binary = adapters.find(([name]) => name === invoke)?.[1];
    if (binary && !adapted.has(invoke)) adapted.set(invoke, attempt(() => instantiate(binary, { m: { f: exports[invoke] } }).f).values);
    return adapted.get(invoke);
  }
  function perform(action) {
    if (action.define) return definitions.set(action.name, action.define).set(null, action.define), [];
    if (action.create) return create(action.name, action.create);
    if (action.instance) return create(action.name, definitions.get(action.of));
    if (action.probe) return instantiate(action.probe.binary, registry), [];
    const { exports } = instances.get(action.on);
    if (action.register !== undefined) return (registry[action.register] = exports), [];
    if (action.get !== undefined) return [exports[action.get].value];
    const adapter = adapterOf(action);
    const given = (adapter ?? exports[action.invoke])(...action.args.flatMap((arg) => toEngine(arg, adapter)));
    return given === undefined ? [] : Array.isArray(given) ? given : [given];
  }
  const outcome = { held: 0, failures: [] };
  for (const { line, action, results, failure } of commands) {
    const got = attempt(() => perform(action)), values = [...(got.values ?? [])];
    const holds = got.failure === failure && (results ?? []).every((one) => takeMatch(one, values, adapterOf(action)));
    if (!holds) outcome.failures.push(`line ${line}: ${got.failure ?? got.values.map((value) => (Object(value) === value ? "ref" : value))}`);
    else if (results || failure) outcome.held++;
  }
  return outcome;
}

// Calls every export in turn, and gives all that can be seen of that. A profile comes last.
function observe({ binary, calls }) {
  const show = (value) => (Object(value) === value ? typeof value : Object.is(value, -0) ? "-0" : `${value}`);
  const { values: exports, failure } = attempt(() => instantiate(binary, {}));
  if (failure) return [`start: ${failure}`];
  const seen = calls.map(({ name, args }) => {
    const got = attempt(() => exports[name](...args.flatMap((arg) => toEngine(arg, false))));
    return `${JSON.stringify(name)}: ${got.failure ?? `gives ${[got.values].flat().map(show)}`}`;
  });
  const { "eggress.profile": profile, ...own } = exports;
  for (const item of Object.values(own)) {
    if (item instanceof WebAssembly.Global) seen.push(attempt(() => show(item.value)).values ?? "hidden");
    if (item instanceof WebAssembly.Table) seen.push(`${item.length} entries`);
    if (item instanceof WebAssembly.Memory) seen.push(createHash("md5").update(new Uint8Array(item.buffer)).digest("hex"));
  }
  if (profile) seen.push(Buffer.from(profile.buffer).toString("hex"));
  return seen;
}

// Runs `main` of a program from the back end. Outside functions do nothing.
function program({ binary, args }) {
  let output = "";
  const imports = { eggress: printers((line) => (output += `${line}\n`)), env: new Proxy({}, { get: () => () => {} }) };
  const { failure, memory } = attempt(() => instantiate(binary, imports).main(...args.flatMap((arg) => toEngine(arg, false))));
  return { output, failure: failure ?? null, memory };
}

const { job, input } = JSON.parse(readFileSync(process.argv[2], "utf8"));
console.log(JSON.stringify(input.map({ script, observe, program }[job])));
