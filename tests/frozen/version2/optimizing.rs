//! Profiles, size, promises, bounds and explanations.

use eggress::diagnostic::Pos;
use eggress::formats::eir;
use eggress::interp::{Cause, Fault};
use eggress::ir::{Bounds, Const, Effects, OpaqueData, Prim, Type};
use eggress::profile::{Callee, Profile, ProfileError};
use eggress::report::Explanation;
use eggress::{Error, Level, Optimizer, Pass};

use super::{FACTOR, PRODUCTS, named, only, parse, run};

/// Keeps a box for each number below `n`, by an indirect call.
const KEEPER: &str = "struct Box { value: i64 }
global kept: ref Box
func @main(n: i64) {
entry:
  f = same_as @keep
  jump test
test:
  more = lt 0, n
  branch more, body, done
body:
  call_indirect f(n)
  n = sub n, 1
  jump test
done:
  return
}
func @keep(n: i64) {
  box = new Box(n)
  setglobal kept, box
  print n
  return
}";

#[test]
fn a_profile_counts_adds_up_and_belongs_to_its_program() {
    let input = parse(KEEPER);
    let file = run(&input, &[3]).profile.unwrap().to_bytes();
    let mut profile = Profile::new(input.fingerprint());
    profile.add(&Profile::read(&file).unwrap()).unwrap();
    profile.add(&run(&input, &[2]).profile.unwrap()).unwrap();

    let (keep, call) = (named(&input, "keep"), Pos::new(11, 3));
    assert_eq!(profile.entries[&input.funcs[keep].pos], 5);
    assert_eq!((profile.calls[&call], profile.total_allocations()), (5, 5));
    assert_eq!(profile.edges[&Pos::new(9, 3)], [5, 2]);
    assert_eq!(profile.commonest_targets(call), [(Callee::Function(keep.as_u32()), 5)]);
    assert_eq!(parse(&KEEPER.replace('\n', "\r\n")).fingerprint(), profile.program);

    assert_eq!(Profile::read(b"text"), Err(ProfileError::NotAProfile));
    assert!(matches!(Profile::read(&file[..file.len() - 1]), Err(ProfileError::Length { .. })));
    let optimizer = Optimizer::new().profile(profile);
    let refused = optimizer.optimize(&mut parse(PRODUCTS));
    assert!(matches!(refused, Err(Error::Profile(ProfileError::OtherProgram))));

    let mut output = input.clone();
    let report = optimizer.optimize(&mut output).unwrap();
    assert_eq!(run(&output, &[9]).observation(), run(&input, &[9]).observation());
    let explanation = Explanation::new(&input, &output, &report, optimizer.rule_set());
    assert!((0.0..=1.0).contains(&explanation.removed_share().unwrap()));
    let survivor = &explanation.survivors(1)[0];
    assert!(survivor.ty == "Box" && !survivor.obstacle.is_empty());
}

#[test]
fn size_and_names_hold_the_optimizer_back() {
    let input = parse(KEEPER);
    let keep = named(&input, "keep");
    let optimized = |optimizer: Optimizer| {
        let mut output = input.clone();
        let report = optimizer.verify_each(true).optimize(&mut output).unwrap();
        assert_eq!(run(&output, &[4]).output, "4\n3\n2\n1\n");
        (output, report)
    };
    let (_, report) = optimized(Optimizer::new().level(Level::Os));
    assert!(report.stats.ops_after <= report.stats.ops_before && report.stats.unoptimized.is_empty());
    optimized(Optimizer::new().max_growth(0).closed_world(true));

    let (output, report) = optimized(Optimizer::new().no_inline("k*p").no_inline("other"));
    assert!(output.funcs[keep].noinline && report.unmatched_patterns == ["other"]);
    let (output, _) = optimized(Optimizer::new().skip("*"));
    assert!(output.funcs[keep].skip && eir::print(&output) == eir::print(&input));

    let passes = [
        (Pass::EquateCounters, "equate-counters"), (Pass::Split, "split"), (Pass::Narrow, "narrow"),
        (Pass::SeparateCalls, "separate-calls"), (Pass::Switch, "switch"),
        (Pass::RemoveLoops, "remove-loops"), (Pass::Unswitch, "unswitch"),
        (Pass::CarryLoads, "carry-loads"), (Pass::UnrollPartly, "unroll-partly"),
        (Pass::Specialize, "specialize"), (Pass::Guard, "guard"), (Pass::Trim, "trim"),
        (Pass::ClearFields, "clear-fields"), (Pass::Share, "share"),
    ];
    for (pass, name) in passes {
        assert_eq!(name.parse(), Ok(pass));
        optimized(Optimizer::new().passes([pass]));
    }
    assert_eq!("s".parse(), Ok(Level::Os));
}

#[test]
fn promises_are_data_and_a_broken_one_is_a_fault() {
    let mut module = parse(
        "struct Box { n: i64 }
         private object $box: Box { n: 1 }
         type Method = func(ref Box) -> i64
         type Some : Method = func(ref Box) -> i64 among (@peek)
         extern func @peek(ref Box) -> i64 as Method effects none on (Box)
         func @read(box: ref Box) -> i64 as Method from @origin {
           n = getfield box, Box.n
           return n
         }
         func @main(which: i64) {
         entry:
           switch which, empty, unlisted
         empty:
           call @read(null)
           return
         unlisted:
           call_indirect @read($box) as Some
           return
         }",
    );
    let peek = &module.funcs[named(&module, "peek")];
    assert!(peek.effects == Effects::NONE && peek.touches.as_ref().unwrap().len() == 1);
    assert_eq!(module.funcs[named(&module, "read")].original, Some("origin".into()));
    assert!(module.call_targets.values().eq([&vec![named(&module, "peek")]]));
    assert!(module.prebuilt.values().all(|object| object.private));

    let target = &mut module.target;
    (target.unchecked, target.uninitialized, target.few_registers) = (true, true, true);
    let cause = |which: i64| run(&module, &[which]).result.unwrap_err().cause;
    assert!(matches!(cause(0), Cause::Fault(Fault::Unchecked(_))));
    assert!(matches!(cause(1), Cause::Fault(Fault::UnlistedTarget)));

    let numbers = module.types.array(Type::I64);
    module.opaques.push(OpaqueData::array_copy("copy", numbers, numbers, Type::I64));
    let text = eir::print_explicit(&module);
    assert!(text.contains("n: i64 = getfield box, Box.n") && text.contains(") copies\n"));
    let read = parse(&text).target;
    assert!(read.unchecked && read.uninitialized && read.few_registers && !read.open_nans);
}

#[test]
fn bounds_hold_every_value() {
    let (small, odd) = (Bounds::between(2, 5), Bounds::with_bits(Type::I32, 7, 1));
    assert_eq!((small.lowest(), small.highest(), small.unsigned(Type::I64)), (2, 5, (2, 5)));
    assert_eq!((odd.maybe_ones(), odd.sure_ones()), (7, 1));
    assert!(small.meet(odd).contains(3) && !small.meet(odd).contains(4) && small.hull(odd).contains(7));
    assert!(small.excludes(Bounds::exactly(9)) && !small.excludes(Bounds::ALL));
    assert_eq!(Bounds::of_const(Const::I32(-1), Type::I32), Bounds::exactly(-1));
    assert_eq!(Bounds::of_type(Type::I32).highest(), i64::from(i32::MAX));
    let sum = Prim::Add.bounds(Type::I64, small, small);
    assert!((4..=10).all(|it| sum.contains(it)) && !sum.contains(11));

    let module = parse("func @f(x: i64) -> i64 {\n  low = and x, 7\n  return low\n}");
    let (body, bounds) = Optimizer::new().bounds(&module, named(&module, "f")).unwrap();
    assert_eq!(bounds[&body.blocks[body.entry()].term.args[0]], Bounds::between(0, 7));
}

#[test]
fn a_traced_run_keeps_its_graphs_and_proofs() {
    let input = parse(PRODUCTS);
    let (mut output, main) = (input.clone(), named(&input, "main"));
    let optimizer = Optimizer::new().rules(only(FACTOR)).trace();
    let report = optimizer.optimize(&mut output).unwrap();
    let explanation = Explanation::new(&input, &output, &report, optimizer.rule_set());
    let regions = explanation.regions(main);
    assert_eq!(report.regions, [(main, regions.to_vec())]);

    let index = regions.iter().position(|region| region.is_improved).unwrap();
    let region = &regions[index];
    assert!(region.proofs.iter().flat_map(|proof| &proof.steps).any(|step| step.rule == "factor"));
    let roots = region.classes.iter().filter(|class| class.is_root);
    assert!(roots.flat_map(|class| &class.nodes).any(|node| node.is_extracted && node.op == "mul"));
    assert!(region.json().contains("\"root_eclasses\""));
    assert_eq!(explanation.regions_text().lines().count(), regions.len());
    assert!(explanation.select_region(main, index).proofs_text().contains("factor"));
}
