//! Whatever is printed reads back as the same program.

use eggress::formats::{Format, eir};
use eggress::ir::{Const, Effects, FunctionBuilder, Module, Op, OpaqueData, Prim, Signature, Type};

fn reprint(text: &str) -> String {
    let printed = eir::print(&eir::parse(text).unwrap_or_else(|faults| panic!("{faults}")));
    let again = eir::parse(&printed).unwrap_or_else(|faults| panic!("{faults}\n{printed}"));
    assert_eq!(eir::print(&again), printed);
    printed
}

#[test]
fn sample_programs_print_as_they_are_written() {
    let code = |text: &str| -> Vec<String> {
        let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with("//"));
        lines.map(str::to_owned).collect()
    };
    for entry in std::fs::read_dir("examples/programs").unwrap() {
        let text = std::fs::read_to_string(entry.unwrap().path()).unwrap();
        assert_eq!(code(&reprint(&text)), code(&text));
    }
}

#[test]
fn examples_in_the_manual_are_valid() {
    let examples: Vec<&str> = include_str!("../../docs/eir.md").split("```eir").skip(1).collect();
    assert!(!examples.is_empty());
    for example in examples {
        reprint(example.split("```").next().unwrap());
    }
}

/// Asserts that `text` is already as the printer writes it, so that nothing in it is lost.
#[track_caller]
fn assert_canonical(text: &str) {
    assert_eq!(reprint(text), text);
}

fn in_function(lines: &str) -> String {
    let lines: String = lines.lines().map(|line| format!("  {}\n", line.trim())).collect();
    format!("func @f(x: i64, s: i32, c: bool) {{\nentry:\n{lines}  return\n}}\n")
}

#[test]
fn every_declaration_survives() {
    assert_canonical(include_str!("declarations.eir"));
}

#[test]
fn every_promise_survives() {
    assert_canonical(include_str!("promises.eir"));
}

#[test]
fn every_operation_survives() {
    assert_canonical(include_str!("operations.eir"));
}

#[test]
fn every_scalar_operator_survives_on_literals_of_each_type() {
    for prim in Prim::ALL {
        for ty in prim.scheme().domain.scalars() {
            let mut module = Module::default();
            let func = module.declare("f", Signature::default());
            let mut f = FunctionBuilder::new(&mut module, func);
            f.emit(*prim, &vec![Const::zero(ty); prim.scheme().arity][..]);
            f.ret(());
            f.finish().unwrap();
            let read = eir::parse(&eir::print(&module)).unwrap();
            assert_eq!(constants(&read), vec![Const::zero(ty); prim.scheme().arity], "{prim:?}");
            assert!(include_str!("../../docs/eir.md").contains(prim.name()), "{prim:?}");
        }
    }
}

fn constants(module: &Module) -> Vec<Const> {
    let (_, body) = module.bodies().next().unwrap();
    body.insts().flat_map(|inst| &inst.args).filter_map(|&arg| body.as_const(arg)).collect()
}

#[test]
fn literals_keep_their_bits() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut all = vec![Const::I64(i64::MIN), Const::I32(i32::MIN), Const::f64(-0.0)];
    all.extend([f64::INFINITY, -f64::INFINITY, f64::MAX, 5e-324, 1e21].map(Const::f64));
    all.extend(['\'', '"', '\\', '\n', '\0', 'é', '\u{301}', '\u{feff}', ','].map(Const::Char));
    for _ in 0..200 {
        let (wide, narrow) = (random.u64(..), random.u32(..));
        all.extend([
            Const::F64(wide),
            Const::F64(wide | 0x7ff << 52),
            Const::Char(random.char(..)),
        ]);
        all.extend([Const::F32(narrow), Const::F32(narrow | 0xff << 23)]);
    }
    let mut module = Module::default();
    let func = module.declare("f", Signature::default());
    let mut f = FunctionBuilder::new(&mut module, func);
    f.emit(Op::Print, &all[..]);
    f.ret(());
    f.finish().unwrap();
    assert_eq!(constants(&eir::parse(&eir::print(&module)).unwrap()), all);
}

#[test]
fn literals_take_their_type_from_the_context() {
    let lines = "a = add s, 1\nb = fadd 1, 2\nd: i32 = sub 1, 0xffff_ffff\ne = select c, 3, s\nprint 1, 1.0";
    let (narrow, float) = (Const::I32, Const::f64);
    assert_eq!(
        constants(&eir::parse(&in_function(lines)).unwrap()),
        [
            narrow(1),
            float(1.0),
            float(2.0),
            narrow(1),
            narrow(-1),
            narrow(3),
            Const::I64(1),
            float(1.0)
        ]
    );
}

#[test]
fn a_variable_has_the_join_of_its_assignments_in_any_block_order() {
    let text = "struct A {}\nstruct B : A {}\nstruct C : A {}\nfunc @f(c: bool) {
        entry:\n branch c, b, c\n join:\n copy = same_as p\n return
        b:\n p = malloc B\n jump join\n c:\n p = malloc C\n jump join\n}";
    let module = eir::parse(text).unwrap();
    let (_, body) = module.bodies().next().unwrap();
    let copy = body.insts().next().unwrap().results[0];
    assert_eq!(module.types.show(body.ty(copy)), "ref A");
    reprint(text);
}

#[test]
fn any_name_can_be_printed_and_is_kept_apart_from_its_twin() {
    for name in [
        "", "a b", "null", "catch", "i64", "ref", "func", "add", "jump", "x.1", "x.y", "é\"\n",
        "1", "any", "v1",
    ] {
        let mut module = Module::default();
        let mut funcs = Vec::new();
        for _ in 0..2 {
            let ty = module.types.add_struct(name, &[(name, Type::I64), (name, Type::Bool)]);
            let signature = Signature::new([Type::Ref(ty)], []);
            let opaque =
                module.opaques.push(OpaqueData::new(name, signature.clone(), Effects::ALL));
            funcs.push((module.declare(name, signature), ty, opaque));
        }
        for (func, ty, opaque) in funcs {
            let flag = module.types.fields(ty)[1];
            let mut f = FunctionBuilder::new(&mut module, func);
            let (p, twin) = (f.param(0, name), f.variable(name, Type::Bool));
            let blocks = [f.block(name), f.block(name)];
            let loaded = f.value(Op::GetField(flag), p);
            f.assign(twin, loaded);
            f.emit_catching(Op::Opaque(opaque), p, None, blocks[0]);
            f.branch(twin, blocks[0], blocks[1]);
            for block in blocks {
                f.switch_to(block);
                f.tail_call(Op::Call(func), p);
            }
            f.finish().unwrap();
        }
        assert_canonical(&eir::print(&module));
    }
}

#[test]
fn a_field_is_kept_apart_from_those_it_inherits_and_from_no_others() {
    let mut module = Module::default();
    let types = &mut module.types;
    let (x, y) = (("x", Type::I64), ("y", Type::I64));
    let top = types.add_struct("Top", &[x]);
    let left = types.add_substruct("Left", top, &[x, y]);
    let right = types.add_substruct("Right", top, &[y, x]);
    let bare = types.add_substruct("Bare", left, &[]);
    types.add_substruct("BelowBare", bare, &[y, x]);
    types.add_substruct("BelowRight", right, &[x]);
    types.add_struct("Other", &[y, x]);
    let printed = reprint(&eir::print(&module));
    for line in [
        "struct Top { x: i64 }",
        "struct Left : Top { x.1: i64, y: i64 }",
        "struct Right : Top { y: i64, x.1: i64 }",
        "struct BelowBare : Bare { y.1: i64, x.2: i64 }",
        "struct BelowRight : Right { x.2: i64 }",
        "struct Other { y: i64, x: i64 }",
    ] {
        assert!(printed.contains(line), "{line}\n{printed}");
    }
}

#[test]
fn a_type_nested_beyond_the_limit_of_the_reader_is_printed_in_steps() {
    let mut module = Module::default();
    let deep = (0..1000).fold(Type::I64, |ty, _| module.types.ptr(ty));
    module.declare("f", Signature::new([deep], []));
    assert_canonical(&eir::print(&module));
    let refused = eir::parse(&format!("global g: {}i64", "ptr ".repeat(100_000))).unwrap_err();
    assert_eq!(refused.faults()[0].message, "types nest more than 200 deep");
}

#[test]
fn a_file_reads_the_same_however_it_was_saved() {
    let clean = in_function("café = add x, 1 // naïve\nprint café, 'é'");
    let utf16 = |bytes: fn(u16) -> [u8; 2]| -> Vec<u8> {
        format!("\u{feff}{clean}").encode_utf16().flat_map(bytes).collect()
    };
    for saved in [
        clean.replace('\n', "\r\n").into_bytes(),
        clean.replace('\n', "\r").into_bytes(),
        clean.replace(' ', "\t").trim_end().into(),
        clean.replace(' ', "\u{a0}").into_bytes(),
        format!("\u{feff}{clean}").into_bytes(),
        utf16(u16::to_le_bytes),
        utf16(u16::to_be_bytes),
    ] {
        assert_eq!(eir::print(&Format::Eir.read(&saved).unwrap()), reprint(&clean));
    }
    let latin1 = Format::Eir.read(b"\n// caf\xe9\n").unwrap_err();
    assert_eq!(latin1.faults()[0].message, "the text is not valid UTF-8");
    assert_eq!(latin1.faults()[0].pos.to_string(), "2:7");
}

/// Set `EGGRESS_MUTANTS` for a longer search.
#[test]
fn damaged_text_is_refused_or_round_trips() {
    let rounds = std::env::var("EGGRESS_MUTANTS").map_or(600, |count| count.parse().unwrap());
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(2), 0);
    let texts = [include_str!("declarations.eir"), include_str!("operations.eir")];
    let texts =
        texts.map(|text| text.split_inclusive([' ', '\n', '(', ')', ',']).collect::<Vec<_>>());
    for round in 0..rounds {
        let mut pieces = texts[round % 2].clone();
        for _ in 0..random.usize(1..3) {
            let (at, other) = (random.usize(..pieces.len()), pieces[random.usize(..pieces.len())]);
            match random.u8(..4) {
                0 => drop(pieces.remove(at)),
                1 => pieces.insert(at, other),
                2 => pieces[at] = &pieces[at][..pieces[at].floor_char_boundary(random.usize(..4))],
                _ => pieces[at] = other,
            }
        }
        match eir::parse(&pieces.concat()) {
            Ok(_) => accepted += reprint(&pieces.concat()).len().min(1),
            Err(faults) => assert!(faults.faults()[0].pos.is_known(), "{faults}"),
        }
    }
    assert!(accepted > rounds / 100, "only {accepted} mutants were programs");
}
