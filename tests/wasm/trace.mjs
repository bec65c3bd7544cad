// Runs `run.wasm`, a build of `trace.dart`, with the loader that its compiler wrote.
import { readFileSync } from "node:fs";
import { compile } from "./app.mjs";

const compiled = await compile(readFileSync("run.wasm"));
(await compiled.instantiate({})).invokeMain();
