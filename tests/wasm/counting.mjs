// node --import ./counting.mjs PROGRAM: ends the output with the allocations of the modules that
// `counting.rs` has prepared. Each program has its own loader, so this watches all instances.
// The profile of a counting module goes to the file that PROFILE names.
import { writeFileSync, writeSync } from "node:fs";

const counters = [];
const { Instance, instantiate } = WebAssembly;

function watched(made) {
  const { allocations, "eggress.profile": profile } = (made.instance ?? made).exports;
  if (profile) process.on("exit", () => writeFileSync(process.env.PROFILE, new Uint8Array(profile.buffer)));
  if (allocations) counters.push(allocations);
  return made;
}

WebAssembly.instantiate = (...args) => instantiate(...args).then(watched);
WebAssembly.Instance = new Proxy(Instance, { construct: (_, args) => watched(new Instance(...args)) });
process.on("exit", () => {
  if (counters.length > 0) writeSync(1, `${counters.reduce((sum, { value }) => sum + value, 0n)}\n`);
});
