//! The WebAssembly core tests: every valid module is optimized and has all its code written anew,
//! and the assertions are then checked on a real engine. Invalid modules must be refused.

use std::path::Path;

use eggress::Level;
use eggress::formats::wasm::{self, Rewrite};
use libtest_mimic::Trial;
use serde_json::{Value, json};
use wasmparser::{AbstractHeapType, FuncType, HeapType, ValType};
use wast::core::{NanPattern, V128Pattern, WastArgCore, WastRetCore};
use wast::lexer::{Lexer, TokenKind};
use wast::parser::ParseBuffer;
use wast::token::Id;
use wast::{QuoteWat, Wast, WastArg, WastDirective, WastExecute, WastInvoke, WastRet};

use crate::engine::{self, exported_functions, hex};
use crate::{CORPUS, NODE, assemble, path_in, trial, try_optimize};

pub fn trials() -> Vec<Trial> {
    let Some(corpus) = std::env::var_os(CORPUS) else {
        return vec![trial("spec", &[CORPUS], || _ = path_in(CORPUS))];
    };
    let folder = Path::new(&corpus).join("wasm-spec");
    let listed = [folder.clone(), folder.join("legacy")].map(|it| std::fs::read_dir(it).unwrap());
    let mut files: Vec<_> =
        listed.into_iter().flatten().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.extension().is_some_and(|it| it == "wast"));
    files.sort();
    let one = |path: std::path::PathBuf| {
        let name = format!("spec::{}", path.strip_prefix(&folder).unwrap().display());
        trial(name, &[NODE], move || check(&path))
    };
    files.into_iter().map(one).collect()
}

fn lexer(text: &str) -> Lexer<'_> {
    let mut lexer = Lexer::new(text);
    lexer.allow_confusing_unicode(true);
    lexer
}

fn check(path: &Path) {
    let mut text = std::fs::read_to_string(path).unwrap();
    if text.contains("(do") {
        text = unfold_try(&text);
    }
    let buffer = ParseBuffer::new_with_lexer(lexer(&text)).unwrap();
    let script = wast::parser::parse::<Wast<'_>>(&buffer).unwrap_or_else(|mut error| {
        error.set_text(&text);
        panic!("{error}")
    });
    let (mut line, mut counted) = (1, 0);
    let mut commands = Vec::new();
    for directive in script.directives {
        let offset = directive.span().offset();
        line += text[counted..offset].matches('\n').count();
        counted = offset;
        if let Some(mut command) = command(directive, line) {
            command["line"] = line.into();
            commands.push(command);
        }
    }
    let asserted =
        commands.iter().filter(|it| it.get("results").or(it.get("failure")).is_some()).count();
    let outcome = &engine::run("script", json!([commands]))[0];
    let mut failures: Vec<String> = serde_json::from_value(outcome["failures"].clone()).unwrap();
    // One module declares more memory than V8 allows, and nothing is asserted of it.
    failures
        .retain(|it| !(it.contains("maximum memory size") && it.contains("implementation limit")));
    assert!(failures.is_empty(), "{failures:#?}");
    assert_eq!(outcome["held"], asserted);
}

/// The parser only knows the flat form of the legacy `try`.
fn unfold_try(text: &str) -> String {
    let tokens: Vec<_> = lexer(text).iter(0).map(Result::unwrap).collect();
    let mut flat = String::new();
    // What stands for the `)` of each open list.
    let mut closers = Vec::new();
    for (at, token) in tokens.iter().enumerate() {
        match token.kind {
            TokenKind::LParen => {
                let (opener, closer) = match tokens[at + 1].src(text) {
                    "try" => ("", " end "),
                    "do" => ("", ""),
                    "catch" | "catch_all" if closers.last() == Some(&" end ") => ("", ""),
                    "delegate" => {
                        *closers.last_mut().unwrap() = "";
                        ("", "")
                    }
                    _ => ("(", ")"),
                };
                flat += if opener.is_empty() { " " } else { opener };
                closers.push(closer);
            }
            TokenKind::RParen => flat += closers.pop().unwrap(),
            _ if token.src(text) == "do" => {}
            _ => flat += token.src(text),
        }
    }
    flat
}

fn name(id: Option<Id<'_>>) -> Value {
    id.map(|id| id.name()).into()
}

fn command(directive: WastDirective<'_>, line: usize) -> Option<Value> {
    use WastDirective as D;
    let action = |action: WastExecute<'_>| match action {
        WastExecute::Invoke(call) => invoke(call),
        WastExecute::Wat(wat) => json!({ "probe": module(QuoteWat::Wat(wat), line) }),
        WastExecute::Get { module, global, .. } => json!({ "on": name(module), "get": global }),
    };
    Some(match directive {
        D::Module(wat) => {
            json!({ "action": { "name": name(wat.name()), "create": module(wat, line) } })
        }
        D::ModuleDefinition(wat) => {
            json!({ "action": { "name": name(wat.name()), "define": module(wat, line) } })
        }
        D::ModuleInstance { instance, module, .. } => {
            json!({ "action": { "instance": true, "name": name(instance), "of": name(module) } })
        }
        D::Register { name: alias, module, .. } => {
            json!({ "action": { "register": alias, "on": name(module) } })
        }
        D::Invoke(call) => json!({ "action": invoke(call) }),
        D::AssertReturn { exec, results, .. } => {
            let result = |result: &WastRet<'_>| match result {
                WastRet::Core(core) => expected(core),
                _ => panic!("{result:?}"),
            };
            json!({ "action": action(exec), "results": results.iter().map(result).collect::<Value>() })
        }
        D::AssertTrap { exec, .. } => json!({ "action": action(exec), "failure": "trap" }),
        D::AssertException { exec, .. } => {
            json!({ "action": action(exec), "failure": "exception" })
        }
        D::AssertUnlinkable { module, .. } => {
            json!({ "action": action(WastExecute::Wat(module)), "failure": "unlinkable" })
        }
        D::AssertInvalid { mut module, .. } => {
            let accepted = module.encode().is_ok_and(|binary| wasm::read(&binary).is_ok());
            assert!(!accepted, "line {line}: an invalid module was accepted");
            return None;
        }
        // Running out of stack is not preserved, and syntax is the parser's business.
        D::AssertExhaustion { .. } | D::AssertMalformed { .. } => return None,
        _ => panic!("line {line}: unknown directive"),
    })
}

fn module(mut wat: QuoteWat<'_>, line: usize) -> Value {
    let original = wat.encode().unwrap();
    let binary = changed(&original).unwrap_or_else(|error| panic!("line {line}: {error}"));
    let adapters: Vec<Value> = exported_functions(&original)
        .into_iter()
        .filter_map(|(name, ty)| Some(json!([name, hex(&adapter(&ty)?)])))
        .collect();
    json!({ "binary": hex(&binary), "adapters": adapters })
}

fn changed(original: &[u8]) -> Result<Vec<u8>, String> {
    let is_set = |variable: &str| std::env::var_os(variable).is_some();
    if is_set("EGGRESS_COUNTING") {
        return wasm::instrument(original).map_err(|faults| faults.to_string());
    }
    let rewrite = if is_set("EGGRESS_REWRITE_IMPROVED") { Rewrite::Improved } else { Rewrite::All };
    let module = wasm::read(original).map_err(|faults| faults.to_string())?;
    let written = try_optimize(module, Level::O2, rewrite)?;
    if written.copied.is_empty() { Ok(written.bytes) } else { Err(format!("{:?}", written.copied)) }
}

/// A module that calls a function of type `ty` with floats and vectors as their bits, if it has
/// any, and with a null exception as a null that JavaScript can take.
fn adapter(ty: &FuncType) -> Option<Vec<u8>> {
    use AbstractHeapType::{Exn, NoExn};
    let is_exception = |ty: &ValType| {
        let heap = ty.as_reference_type().map(|it| it.heap_type());
        matches!(heap, Some(HeapType::Abstract { ty: Exn | NoExn, .. }))
    };
    let all = || ty.params().iter().chain(ty.results());
    let is_opaque = |ty: &ValType| matches!(ty, ValType::F32 | ValType::F64 | ValType::V128);
    if !all().any(|ty| is_opaque(ty) || is_exception(ty))
        || all().any(|ty| ty.as_reference_type().is_some_and(|it| it.is_concrete_type_ref()))
    {
        return None;
    }
    let outer = |ty: &ValType| match ty {
        ValType::F32 => "i32".to_owned(),
        ValType::F64 => "i64".to_owned(),
        ValType::V128 => "i64 i64".to_owned(),
        _ if is_exception(ty) => "externref".to_owned(),
        _ => ty.to_string(),
    };
    let (mut params, mut locals, mut code) = (String::new(), String::new(), String::new());
    for (at, ty) in ty.params().iter().enumerate() {
        params += &match ty {
            ValType::V128 => format!("(param $p{at} i64) (param $q{at} i64)"),
            _ => format!("(param $p{at} {})", outer(ty)),
        };
        code += &match ty {
            ValType::F32 | ValType::F64 => {
                format!("({ty}.reinterpret_{} (local.get $p{at}))", outer(ty))
            }
            ValType::V128 => {
                format!(
                    "(i64x2.replace_lane 1 (i64x2.splat (local.get $p{at})) (local.get $q{at}))"
                )
            }
            _ => format!("(local.get $p{at})"),
        };
    }
    code += "(call $f)";
    for (at, ty) in ty.results().iter().enumerate().rev() {
        locals += &format!("(local $r{at} {ty})");
        code += &format!("(local.set $r{at})");
    }
    for (at, ty) in ty.results().iter().enumerate() {
        let get = format!("(local.get $r{at})");
        code += &match ty {
            ValType::F32 | ValType::F64 => format!("({}.reinterpret_{ty} {get})", outer(ty)),
            ValType::V128 => format!("(i64x2.extract_lane 0 {get}) (i64x2.extract_lane 1 {get})"),
            _ if is_exception(ty) => {
                format!("(if (i32.eqz (ref.is_null {get})) (then unreachable)) (ref.null extern)")
            }
            _ => get,
        };
    }
    let results: Vec<String> = ty.results().iter().map(outer).collect();
    let results = results.join(" ");
    Some(assemble(&format!(
        r#"(import "m" "f" {}) (func (export "f") {params} (result {results}) {locals} {code})"#,
        ty.to_string().replacen("(func", "(func $f", 1)
    )))
}

fn invoke(call: WastInvoke<'_>) -> Value {
    let bits = |ty: &str, bits: u128| json!({ "type": ty, "bits": bits.to_string() });
    let argument = |arg: &WastArgCore<'_>| match *arg {
        WastArgCore::I32(value) => bits("i32", value.cast_unsigned().into()),
        WastArgCore::I64(value) => bits("i64", value.cast_unsigned().into()),
        WastArgCore::F32(value) => bits("f32", value.bits.into()),
        WastArgCore::F64(value) => bits("f64", value.bits.into()),
        WastArgCore::V128(ref value) => bits("v128", u128::from_le_bytes(value.to_le_bytes())),
        WastArgCore::RefNull(_) => json!({}),
        WastArgCore::RefExtern(host) | WastArgCore::RefHost(host) => json!({ "extern": host }),
    };
    let args: Value = call
        .args
        .iter()
        .map(|arg| match arg {
            WastArg::Core(core) => argument(core),
            _ => panic!("{arg:?}"),
        })
        .collect();
    json!({ "on": name(call.module), "invoke": call.name, "args": args })
}

/// The bits of a lane that matter, and what they must be.
type Lane = (u64, u64);

fn float<T>(pattern: &NanPattern<T>, width: u32, bits: fn(&T) -> u64) -> Lane {
    let quiet = if width == 32 { 0x7fc0_0000 } else { 0x7ff8 << 48 };
    match pattern {
        NanPattern::CanonicalNan => (u64::MAX >> (65 - width), quiet),
        NanPattern::ArithmeticNan => (quiet, quiet),
        NanPattern::Value(value) => (u64::MAX, bits(value)),
    }
}

fn expected(result: &WastRetCore<'_>) -> Value {
    use WastRetCore as R;
    let number = |ty: &str, width: usize, lanes: &[Lane]| {
        let join = |part: fn(&Lane) -> u64| {
            let lane = |lane: &Lane| u128::from(part(lane) & u64::MAX >> (64 - width));
            lanes.iter().rev().fold(0, |high, low| high << width | lane(low)).to_string()
        };
        json!({ "type": ty, "mask": join(|lane| lane.0), "bits": join(|lane| lane.1) })
    };
    let exact = |value: i64| (u64::MAX, value.cast_unsigned());
    let single = |pattern: &NanPattern<wast::token::F32>| float(pattern, 32, |it| it.bits.into());
    let double = |pattern: &NanPattern<wast::token::F64>| float(pattern, 64, |it| it.bits);
    match result {
        &R::I32(value) => number("i32", 32, &[exact(value.into())]),
        &R::I64(value) => number("i64", 64, &[exact(value)]),
        R::F32(pattern) => number("f32", 32, &[single(pattern)]),
        R::F64(pattern) => number("f64", 64, &[double(pattern)]),
        R::V128(V128Pattern::I8x16(lanes)) => number("v128", 8, &lanes.map(|it| exact(it.into()))),
        R::V128(V128Pattern::I16x8(lanes)) => number("v128", 16, &lanes.map(|it| exact(it.into()))),
        R::V128(V128Pattern::I32x4(lanes)) => number("v128", 32, &lanes.map(|it| exact(it.into()))),
        R::V128(V128Pattern::I64x2(lanes)) => number("v128", 64, &lanes.map(exact)),
        R::V128(V128Pattern::F32x4(lanes)) => number("v128", 32, &lanes.each_ref().map(single)),
        R::V128(V128Pattern::F64x2(lanes)) => number("v128", 64, &lanes.each_ref().map(double)),
        R::RefNull(_) => json!({ "kind": "null" }),
        R::RefExtern(Some(host)) | R::RefHost(host) => json!({ "extern": host }),
        R::RefFunc(_) => json!({ "kind": "function" }),
        R::RefArray | R::RefStruct => json!({ "kind": "object" }),
        R::RefI31 | R::RefI31Shared => json!({ "kind": "number" }),
        R::RefExtern(None) | R::RefAny | R::RefEq => json!({}),
        R::Either(choices) => json!({ "either": choices.iter().map(expected).collect::<Value>() }),
    }
}
