//! What the back end makes of the generators and resumptions that spilling leaves.

use eggress::Level;
use eggress::formats::wasm::Rewrite;
use eggress::ir::{Const, Module};
use eggress::{Optimizer, Pass};
use libtest_mimic::Trial;
use wasmparser::{Validator, WasmFeatures};

use crate::backend::{Batch, parse};
use crate::{NODE, optimize, trials, try_optimize};

pub fn trials() -> Vec<Trial> {
    let mut all = trials![&[];
        without_multiple_results_a_generator_is_refused,
        without_multiple_results_none_are_added,
        a_call_of_an_extern_generator_is_refused,
        a_struct_that_poses_as_a_frame_is_refused,
    ];
    all.extend(trials![&[NODE];
        a_type_with_no_generator_can_be_resumed,
        frames_of_several_layouts_are_told_apart,
    ]);
    all
}

fn single_result(text: &str) -> Module {
    let mut module = parse(text);
    module.target.multiple_results = false;
    module
}

fn without_multiple_results_a_generator_is_refused() {
    let module = single_result(include_str!("../../examples/programs/generator.eir"));
    let refused = try_optimize(module, Level::O2, Rewrite::Improved).unwrap_err();
    assert!(refused.contains("`yield` has no meaning"), "{refused}");
    assert!(
        refused.contains("needs multiple results") && !refused.contains("internal"),
        "{refused}"
    );
}

/// Prints 1, and then applies to null the operation that its argument picks, if any.
const NEVER_MADE: &str = "
global current: ref generator(i64)
extern func @touch()
func @main(which: i64) {
entry:
  print 1
  call @touch()
  g = getglobal current
  switch which, step, raise, stop, guarded, tested
step:
  more, x = resume g
  print x
  jump done
raise:
  more, x = resume_throw g, null
  jump done
stop:
  close g
  jump done
guarded:
  try resume(g), given, done2
given(more2: bool, y: i64):
  print y
  jump done
done2:
  jump done
tested:
  some = is_instance g, nonnull generator(i64)
  branch some, step, done
done:
  print 2
  return
}";

fn without_multiple_results_none_are_added() {
    let accepted = |text: &str| {
        let binary = optimize(single_result(text), Level::O2, Rewrite::Improved).bytes;
        let features = WasmFeatures::WASM3 - WasmFeatures::MULTI_VALUE;
        Validator::new_with_features(features).validate_all(&binary).is_ok()
    };
    assert!(accepted(NEVER_MADE));
    assert!(!accepted("export func @two() -> (i64, i64) {\n return 1, 2\n}"), "its own stay");
}

fn a_call_of_an_extern_generator_is_refused() {
    let module = parse(
        "extern generator @outside() yields i64
         func @main() {\n g = call @outside()\n more, x = resume g\n print x\n return\n}",
    );
    let refused = try_optimize(module, Level::O2, Rewrite::Improved).unwrap_err();
    assert!(refused.contains("in `@outside`: an `extern generator` has no meaning"), "{refused}");
}

fn a_struct_that_poses_as_a_frame_is_refused() {
    let refused = crate::backend::refusal(
        "type Steps = generator(i64)\nstruct Fake : Steps { next: ref func() }
         export func @f(g: ref Steps) {\n more, x = resume g\n return\n}",
    );
    assert!(refused.contains("is no frame"), "{refused}");
}

fn each_of(count: i64) -> Vec<Vec<Const>> {
    (0..count).map(|which| vec![Const::I64(which)]).collect()
}

fn a_type_with_no_generator_can_be_resumed() {
    let mut batch = Batch::default();
    for level in [Level::O0, Level::O2] {
        batch.add("never made", &parse(NEVER_MADE), level, &each_of(5));
    }
    let unused = "generator @unused() yields i64 {\n yield 1\n return\n}";
    batch.add("unused", &parse(&format!("{NEVER_MADE}\n{unused}")), Level::O2, &each_of(5));
    batch.check();
}

/// `@drive` meets frames of `Steps` and of its subtype, and null.
const TWO_LAYOUTS: &str = "
type Steps = generator(i64, i64)
type Fine : Steps = generator(i64, i64)
struct Stop {}
extern generator @outside() yields i64 receives i64 as func() -> ref Steps

noinline generator @sums() yields i64 receives i64 as func() -> ref Steps {
  a = yield 1
  b = yield a
  c = add a, b
  d = yield c
  return
}

noinline generator @doubles() yields i64 receives i64 as func() -> ref Fine {
  a = yield 2
  b = add a, a
  c = yield b
  return
}

export noinline func @drive(g: ref Steps, which: i64) {
entry:
  more, x = resume g, 0
  more, y = resume g, 20
  print x, y
  odd = and which, 1
  switch odd, raise, stop
raise:
  e = malloc Stop
  try resume_throw(g, e), given, caught
given(more2: bool, z: i64):
  print z
  return
caught:
  print -1
  return
stop:
  close g
  print -2
  more, x = resume g, 0
  print x
  return
}

func @main(which: i64) {
entry:
  switch which, sums, sums, doubles, doubles, none
sums:
  s = call @sums()
  call @drive(s, which)
  return
doubles:
  d = call @doubles()
  call @drive(d, which)
  return
none:
  call @drive(null, which)
  return
}";

fn frames_of_several_layouts_are_told_apart() {
    let mut spilled = parse(TWO_LAYOUTS);
    Optimizer::new().passes([Pass::Spill]).optimize(&mut spilled).unwrap();
    assert!(eggress::formats::eir::print(&spilled).contains("= resume "));
    let mut batch = Batch::default();
    batch.add("optimized", &parse(TWO_LAYOUTS), Level::O2, &each_of(5));
    batch.add("only spilled", &spilled, Level::O0, &each_of(5));
    batch.check();
}
