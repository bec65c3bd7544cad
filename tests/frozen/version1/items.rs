//! Names every public item of the first release, at its types. This is compiled, and never called.

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::{AddAssign, BitOr, Index};
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use eggress::analysis::{Cfg, Dominators, Incoming, Liveness, Loop, Loops, Summaries};
use eggress::compare::{Comparison, Entry, Loss, Row, Sample, Table};
use eggress::diagnostic::{Diagnostic, Diagnostics, Pos};
use eggress::flow::{CoalesceError, Fate, Group, Grouping, Reason, Remark, Savings, Strategy};
use eggress::formats::eir::Printer;
use eggress::formats::{Copied, Format, Written};
use eggress::formats::{bril, eir};
use eggress::interp::{
    ArgumentError, Datum, Fault, Heap, Interpreter, Interrupt, Limit, Object, Observation, Outcome,
    Run,
};
use eggress::ir::staging;
use eggress::ir::staging::{
    Argument, Delayed, Given, Helper, Interface, Marked, Placeholder, Policy, Stage, StageError,
};
use eggress::ir::{
    Block, BlockData, Body, BuildError, Catch, Const, Edge, Effects, Exit, Field, FieldData, Form,
    Func, Function, FunctionBuilder, Global, GlobalData, HeapKind, HeapType, HeapTypeData, Inst,
    Label, LayoutError, Meaning, Module, Op, OpTypes, Opaque, OpaqueData, Operand, Operands,
    Packing, Prebuilt, PrebuiltData, Prim, Role, Scheme, Signature, Slot, Storage, Symbol, Target,
    Terminator, Trap, Type, TypeError, TypeSet, Types, Value, ValueData, Values, Var,
};
use eggress::region::{
    Analysis, Apply, BlockGraph, Contradiction, CostModel, EGraph, Effort, Event, Facts, Firing,
    Node, Size, Speed, Windows,
};
use eggress::report::Explanation;
use eggress::rules::{
    Checker, Counterexample, Doubt, Operator, Predicate, Refutation, Rule, RuleError, RuleSet,
};
use eggress::{
    Coverage, Level, Optimizer, Pass, PassContext, Pipeline, Report, Snapshot, Stats, UnknownName,
    Usage,
};
use eggress::{analysis, compare, egg, entity, flow, formats, interp, ir, region, rules};

fn any<T>() -> T {
    unreachable!()
}

macro_rules! implements {
    ($ty:ty: $($bounds:tt)+) => {{
        fn check<T: $($bounds)+>() {}
        check::<$ty>();
    }};
}

fn in_analysis() {
    implements!(Cfg: Send + Sync + Clone + Debug);
    let _: Cfg = Cfg::compute(any::<&Body>());
    let _: &[Block] = Cfg::order(any::<&Cfg>());
    let _: u32 = Cfg::rank(any::<&Cfg>(), any::<Block>());
    let _: bool = Cfg::is_reachable(any::<&Cfg>(), any::<Block>());
    let _: &[Incoming] = Cfg::incoming(any::<&Cfg>(), any::<Block>());
    let _: Option<Block> = Cfg::predecessors(any::<&Cfg>(), any::<Block>()).next_back();
    let _: bool = Cfg::is_retreating(any::<&Cfg>(), any::<Block>(), any::<Block>());
    let _: bool = Cfg::is_header(any::<&Cfg>(), any::<Block>());

    implements!(Incoming: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);
    any::<&mut Incoming>().from = any::<Block>();
    any::<&mut Incoming>().index = any::<u32>();

    implements!(Dominators: Send + Sync + Clone + Debug);
    let _: Dominators = Dominators::compute(any::<&Cfg>());
    let _: Option<Block> = Dominators::parent(any::<&Dominators>(), any::<Block>());
    let _: u32 = Dominators::depth(any::<&Dominators>(), any::<Block>());
    let _: bool = Dominators::dominates(any::<&Dominators>(), any::<Block>(), any::<Block>());
    let _: Block = Dominators::common(any::<&Dominators>(), any::<Block>(), any::<Block>());
    let _: &[Block] = Dominators::preorder(any::<&Dominators>());
    let _: u32 = Dominators::position(any::<&Dominators>(), any::<Block>());
    let _: &[Block] = Dominators::subtree(any::<&Dominators>(), any::<Block>());
    let _: Option<Block> = Dominators::children(any::<&Dominators>(), any::<Block>()).next();

    implements!(Liveness: Send + Sync + Clone + Debug + Default);
    let _: Liveness = Liveness::compute(any::<&Body>(), any::<&Cfg>());
    let _: &[Value] = Liveness::live_in(any::<&Liveness>(), any::<Block>());
    let _: &[Value] = Liveness::live_out(any::<&Liveness>(), any::<Block>());
    let _: bool = Liveness::is_live_in(any::<&Liveness>(), any::<Block>(), any::<Value>());
    let _: bool = Liveness::is_live_out(any::<&Liveness>(), any::<Block>(), any::<Value>());

    implements!(Loop: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Loop = Loop::from_u32(any::<u32>());
    let _: u32 = Loop::as_u32(any::<Loop>());
    let _: u32 = Loop::as_bits(any::<Loop>());
    let _: Loop = Loop::from_bits(any::<u32>());

    implements!(Loops: Send + Sync + Clone + Debug);
    let _: Loops = Loops::compute(any::<&Cfg>(), any::<&Dominators>());
    let _: Option<Loop> = Loops::iter(any::<&Loops>()).next_back();
    let _: Option<Loop> = Loops::innermost(any::<&Loops>(), any::<Block>());
    let _: Option<Loop> = Loops::headed_by(any::<&Loops>(), any::<Block>());
    let _: Block = Loops::header(any::<&Loops>(), any::<Loop>());
    let _: Option<Loop> = Loops::parent(any::<&Loops>(), any::<Loop>());
    let _: u32 = Loops::depth(any::<&Loops>(), any::<Block>());
    let _: &[Block] = Loops::blocks(any::<&Loops>(), any::<Loop>());
    let _: bool = Loops::contains(any::<&Loops>(), any::<Loop>(), any::<Block>());

    implements!(Summaries: Send + Sync + Clone + Debug + Default);
    let _: Effects = Summaries::effects(any::<&Summaries>(), any::<Op>(), any::<&Module>());
    let _: bool =
        Summaries::may_write(any::<&Summaries>(), any::<Op>(), any::<Slot>(), any::<&Module>());
    let _: bool =
        Summaries::may_read(any::<&Summaries>(), any::<Op>(), any::<Slot>(), any::<&Module>());
    let _: Summaries = Summaries::compute(any::<&Module>());
    let _: Result<(), Diagnostics> = analysis::verify(any::<&Module>());
    let _: Result<(), Diagnostics> =
        analysis::verify_body(any::<&Module>(), any::<Func>(), any::<&Body>());
}

fn in_compare() {
    implements!(Sample: Send + Sync + Clone + Debug + PartialEq + Eq + Display);
    let _: Sample = Sample::new(any::<&str>(), any::<Vec<&str>>());
    let _: Vec<Sample> = compare::samples_in(any::<&str>());

    implements!(Loss: Send + Sync + Clone + Copy + Debug + Display);
    any::<&mut Loss>().program = any::<&str>();
    any::<&mut Loss>().row = any::<&Row>();
    any::<&mut Loss>().baseline = any::<&Row>();

    implements!(Table: Send + Sync + Clone + Debug + Default + serde::Serialize + Display);
    Table::push(any::<&mut Table>(), any::<Entry>());
    let _: &[Entry] = Table::entries(any::<&Table>());
    let _: Vec<Loss> = Table::losses(any::<&Table>());
    let _: bool = Table::has_differences(any::<&Table>());

    implements!(Comparison: Send + Sync + Clone + Default);
    let _: u64 = Comparison::DEFAULT_FUEL;
    let _: Comparison = Comparison::of_pipelines();
    let _: Comparison = Comparison::of_rules(any::<RuleSet>());
    let _: Comparison = Comparison::with(any::<Comparison>(), any::<&str>(), any::<Optimizer>());
    let _: Comparison = Comparison::fuel(any::<Comparison>(), any::<u64>());
    let _: Result<Entry, eggress::Error> = Comparison::measure(
        any::<&Comparison>(),
        any::<&str>(),
        any::<&Module>(),
        any::<&[Sample]>(),
    );

    implements!(Entry: Send + Sync + Clone + Debug + serde::Serialize);
    any::<&mut Entry>().program = any::<String>();
    any::<&mut Entry>().rows = any::<Vec<Row>>();
    any::<&mut Entry>().notes = any::<Vec<String>>();

    implements!(Row: Send + Sync + Clone + Debug + serde::Serialize);
    any::<&mut Row>().name = any::<String>();
    any::<&mut Row>().counts = any::<Option<interp::Counts>>();
    any::<&mut Row>().size = any::<usize>();
    any::<&mut Row>().seconds = any::<Option<f64>>();
    any::<&mut Row>().differs = any::<bool>();
}

fn in_diagnostic() {
    implements!(Pos: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + PartialOrd + Ord + Hash + serde::Serialize + Display);
    any::<&mut Pos>().line = any::<u32>();
    any::<&mut Pos>().column = any::<u32>();
    let _: Pos = Pos::new(any::<u32>(), any::<u32>());
    let _: bool = Pos::is_known(any::<Pos>());

    implements!(Diagnostic: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);
    any::<&mut Diagnostic>().pos = any::<Pos>();
    any::<&mut Diagnostic>().message = any::<String>();
    any::<&mut Diagnostic>().help = any::<Option<String>>();
    let _: Diagnostic = Diagnostic::new(any::<Pos>(), any::<&str>());
    let _: Diagnostic = Diagnostic::with_help(any::<Diagnostic>(), any::<&str>());
    let _: Diagnostic =
        Diagnostic::suggesting(any::<Diagnostic>(), any::<&str>(), any::<Vec<&str>>());

    implements!(Diagnostics: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + From<Diagnostic> + Display);
    let _: Result<(), Diagnostics> = Diagnostics::check(any::<Vec<Diagnostic>>());
    let _: Diagnostics = Diagnostics::in_file(any::<Diagnostics>(), any::<&str>());
    let _: Diagnostics = Diagnostics::with_text(any::<Diagnostics>(), any::<&str>());
    let _: &[Diagnostic] = Diagnostics::faults(any::<&Diagnostics>());
    let _: String = Diagnostics::render(any::<&Diagnostics>(), any::<bool>());
}

fn in_flow() {
    let _: bool = flow::clean_up(any::<&mut Body>(), any::<&Module>());

    implements!(CoalesceError: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);
    if let CoalesceError::Clobbered { local, wanted, block, .. } = any() {
        let _: (Value, String, Block) = (local, wanted, block);
    }
    let _: &[CoalesceError] = &[CoalesceError::Changed(any::<Block>())];

    implements!(Group: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    let _: &[Group] = &[Group::Alone, Group::Named(any::<Symbol>()), Group::Numbered(any::<u64>())];
    let _: Group = Grouping::group(any::<&Strategy>(), any::<&Body>(), any::<Value>());
    let _: bool =
        Grouping::merges_copy(any::<&Strategy>(), any::<&Body>(), any::<Value>(), any::<Value>());
    let _: bool = Grouping::writes_parameters(any::<&Strategy>());

    implements!(Savings: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + serde::Serialize + AddAssign);
    any::<&mut Savings>().locals_before = any::<usize>();
    any::<&mut Savings>().locals_after = any::<usize>();
    any::<&mut Savings>().copies_before = any::<usize>();
    any::<&mut Savings>().copies_after = any::<usize>();
    let _: usize = Savings::locals(any::<&Savings>());
    let _: usize = Savings::copies(any::<&Savings>());

    implements!(Strategy: Send + Sync + Default + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + FromStr + Display + Grouping);
    let _: &[Strategy] =
        &[Strategy::RootOperand, Strategy::RootOperandExcludingArgs, Strategy::Aggressive];
    let _: &[Strategy] = Strategy::ALL;
    let _: &'static str = Strategy::name(any::<Strategy>());
    let _: Result<(), CoalesceError> = flow::check_coalescing(any::<&Body>(), any::<&Body>());
    let _: Savings = flow::coalesce(any::<&mut Body>(), any::<&dyn Grouping>());
    flow::lay_out(any::<&mut Body>(), any::<&Module>());
    let _: Savings = flow::leave_ssa(any::<&mut Body>(), any::<&Module>(), any::<&dyn Grouping>());
    let _: Result<Savings, CoalesceError> =
        flow::leave_ssa_checked(any::<&mut Body>(), any::<&Module>(), any::<&dyn Grouping>());
    flow::place_phis(any::<&mut Body>());

    implements!(flow::Cause: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + serde::Serialize);
    any::<&mut flow::Cause>().pos = any::<Pos>();
    any::<&mut flow::Cause>().reason = any::<Reason>();

    implements!(Fate: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + serde::Serialize);
    let _: &[Fate] = &[Fate::Removed, Fate::Delayed, Fate::Kept];

    implements!(Reason: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + serde::Serialize);
    let _: &[Reason] = &[
        Reason::Operation(any::<&'static str>()),
        Reason::Join,
        Reason::Loop,
        Reason::Limit,
        Reason::NoRule,
    ];
    let _: &'static str = Reason::name(any::<Reason>());

    implements!(Remark: Send + Sync + Clone + Debug + PartialEq + Eq + serde::Serialize + Display);
    any::<&mut Remark>().function = any::<&'static str>();
    any::<&mut Remark>().func = any::<Func>();
    any::<&mut Remark>().in_removed_function = any::<bool>();
    any::<&mut Remark>().pos = any::<Pos>();
    any::<&mut Remark>().variable = any::<Option<&'static str>>();
    any::<&mut Remark>().ty = any::<&'static str>();
    any::<&mut Remark>().fate = any::<Fate>();
    any::<&mut Remark>().causes = any::<Vec<flow::Cause>>();

    implements!(flow::Counts: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + serde::Serialize + AddAssign);
    any::<&mut flow::Counts>().walks = any::<usize>();
    any::<&mut flow::Counts>().folded_branches = any::<usize>();
    any::<&mut flow::Counts>().merged_objects = any::<usize>();
    any::<&mut flow::Counts>().allocated_on_edges = any::<usize>();
    any::<&mut flow::Counts>().duplicated_joins = any::<usize>();
}

fn in_bril() {
    let _: Target = bril::target();
    let _: Result<Module, Diagnostics> = bril::parse_text(any::<&str>());
    let _: Result<Module, Diagnostics> = bril::parse_json(any::<&str>());
    let _: Result<String, Diagnostics> = bril::print_text(any::<&Module>());
    let _: Result<String, Diagnostics> = bril::print_json(any::<&Module>());
}

fn in_eir() {
    implements!(Printer: Send + Sync);
    let _: Printer = Printer::new(any::<&Module>());
    let _: String = Printer::function(any::<&Printer>(), any::<Func>(), any::<&Body>());
    let _: Result<Module, Diagnostics> = eir::parse(any::<&str>());
    let _: String = eir::print(any::<&Module>());
}

#[cfg(feature = "wasm")]
fn in_wasm() {
    use eggress::formats::wasm;

    implements!(wasm::Rewrite: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    let _: &[wasm::Rewrite] = &[wasm::Rewrite::Improved, wasm::Rewrite::All];
    let _: Result<Module, Diagnostics> = wasm::read(any::<&[u8]>());
    let _: Result<Module, Diagnostics> = wasm::parse(any::<&str>());
    let _: Result<Vec<u8>, Diagnostics> = wasm::assemble(any::<&str>());
    let _: Result<Written, Diagnostics> = wasm::write(any::<&Module>(), any::<wasm::Rewrite>());
    let _: Result<String, Diagnostics> = wasm::print(any::<&[u8]>());
    let _: &[Format] = &[Format::Wasm, Format::Wat];
}

fn in_formats() {
    let _: Result<std::borrow::Cow<str>, Diagnostics> = formats::decode(any::<&[u8]>());

    implements!(Copied: Send + Sync + Clone + Debug + PartialEq + Eq + serde::Serialize);
    any::<&mut Copied>().function = any::<String>();
    any::<&mut Copied>().reason = any::<String>();

    implements!(Written: Send + Sync + Clone + Debug + Default + serde::Serialize);
    any::<&mut Written>().bytes = any::<Vec<u8>>();
    any::<&mut Written>().rewritten = any::<usize>();
    any::<&mut Written>().kept = any::<usize>();
    any::<&mut Written>().copied = any::<Vec<Copied>>();
    any::<&mut Written>().warnings = any::<Vec<String>>();

    implements!(Format: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash + FromStr + Display);
    let _: &[Format] = &[Format::Eir, Format::Bril, Format::BrilJson];
    let _: &[Format] = Format::ALL;
    let _: usize = Format::MOST_BYTES;
    let _: &'static str = Format::name(any::<Format>());
    let _: Option<Format> = Format::of_path(any::<&str>());
    let _: Result<Module, Diagnostics> = Format::read(any::<Format>(), any::<&[u8]>());
    Format::prepare(any::<Format>(), any::<&mut Module>());
    let _: Result<Vec<u8>, Diagnostics> = Format::write(any::<Format>(), any::<&Module>());
    let _: Result<Written, Diagnostics> =
        Format::write_with_notes(any::<Format>(), any::<&Module>());
}

fn in_interp() {
    implements!(interp::Cause: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display + From<Fault> + From<Limit> + From<Trap>);
    let _: &[interp::Cause] = &[
        interp::Cause::Trap(any::<Trap>()),
        interp::Cause::Fault(any::<Fault>()),
        interp::Cause::Limit(any::<Limit>()),
        interp::Cause::WronglySafe(any::<Trap>()),
        interp::Cause::NoDefinition(any::<Symbol>()),
        interp::Cause::Mismatch(any::<Symbol>()),
        interp::Cause::Output(any::<std::io::ErrorKind>()),
    ];

    implements!(interp::Error: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);
    any::<&mut interp::Error>().cause = any::<interp::Cause>();
    any::<&mut interp::Error>().func = any::<Symbol>();
    any::<&mut interp::Error>().pos = any::<Pos>();

    implements!(Fault: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + std::error::Error + Display);
    let _: &[Fault] = &[
        Fault::Unassigned(any::<Option<Symbol>>()),
        Fault::Undefined,
        Fault::WrongCast,
        Fault::ImmutableStore,
        Fault::EmptyAlloc(any::<i64>()),
        Fault::WildPointer(any::<i64>()),
        Fault::UnwrittenCell,
        Fault::UseAfterFree,
        Fault::DoubleFree,
        Fault::InteriorFree,
        Fault::MemoryLeak,
        Fault::UseAfterRelease,
        Fault::DoubleRelease,
        Fault::ReferenceLeak,
    ];

    implements!(Limit: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + std::error::Error + Display);
    let _: &[Limit] = &[Limit::Fuel, Limit::Stack, Limit::Memory];

    implements!(Datum: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + From<Const>);
    let _: &[Datum] = &[
        Datum::Const(any::<Const>()),
        Datum::Ref(any::<Object>()),
        Datum::Ptr(any::<Object>(), any::<i64>()),
        Datum::Unassigned,
    ];

    implements!(Heap: Send + Sync + Debug);
    let _: HeapType = Heap::type_of(any::<&Heap>(), any::<Object>());
    let _: Result<Datum, Fault> = Heap::field(any::<&Heap>(), any::<Object>(), any::<Field>());
    let _: Result<(), Fault> =
        Heap::set_field(any::<&mut Heap>(), any::<Object>(), any::<Field>(), any::<Datum>());
    let _: Option<Datum> = Heap::item(any::<&Heap>(), any::<Object>(), any::<u64>());
    let _: Datum = Heap::global(any::<&Heap>(), any::<Global>());

    implements!(Object: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);

    implements!(Observation: Send + Sync + Clone + Debug + PartialEq + Eq + Display);
    any::<&mut Observation>().outcome = any::<Outcome>();
    any::<&mut Observation>().output = any::<String>();
    any::<&mut Observation>().heap = any::<Vec<String>>();
    any::<&mut Observation>().finalized = any::<u64>();

    implements!(Outcome: Send + Sync + Clone + Debug + PartialEq + Eq);
    let _: &[Outcome] = &[
        Outcome::Returned(any::<Vec<String>>()),
        Outcome::Trapped(any::<Trap>()),
        Outcome::Failed(any::<interp::Cause>()),
    ];

    implements!(interp::Counts: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + serde::Serialize);
    any::<&mut interp::Counts>().instructions = any::<u64>();
    any::<&mut interp::Counts>().allocs = any::<u64>();
    any::<&mut interp::Counts>().loads = any::<u64>();
    any::<&mut interp::Counts>().stores = any::<u64>();
    any::<&mut interp::Counts>().copies = any::<u64>();

    let _: Run = Interpreter::run(any::<Interpreter>(), any::<Func>(), any::<&[Const]>());
    let _: Interpreter = Interpreter::new(any::<&Module>());
    let _: Interpreter = Interpreter::fuel(any::<Interpreter>(), any::<u64>());
    let _: Interpreter = Interpreter::memory(any::<Interpreter>(), any::<usize>());
    let _: Interpreter =
        Interpreter::output(any::<Interpreter>(), any::<&mut dyn std::io::Write>());
    let _: Interpreter = Interpreter::host(
        any::<Interpreter>(),
        any::<&str>(),
        any::<fn(&mut Heap, &[Datum]) -> Result<Vec<Datum>, Interrupt>>(),
    );

    implements!(Interrupt: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    let _: &[Interrupt] = &[Interrupt::Trap(any::<Trap>()), Interrupt::Throw(any::<Datum>())];

    implements!(Run: Send + Sync + Debug);
    any::<&mut Run>().result = any::<Result<Vec<Datum>, interp::Error>>();
    any::<&mut Run>().thrown = any::<Option<Datum>>();
    any::<&mut Run>().output = any::<String>();
    any::<&mut Run>().counts = any::<interp::Counts>();
    any::<&mut Run>().heap = any::<Heap>();
    let _: Observation = Run::observation(any::<&Run>());

    implements!(ArgumentError: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);
    if let ArgumentError::Count { func, wanted, given, .. } = any() {
        let _: (Symbol, usize, usize) = (func, wanted, given);
    }
    if let ArgumentError::Value { word, ty, .. } = any() {
        let _: (String, String) = (word, ty);
    }
    let _: Result<Vec<Const>, ArgumentError> =
        interp::parse_arguments(any::<&Module>(), any::<Func>(), any::<&[&str]>());
}

fn in_staging() {
    implements!(Delayed: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    let _: Op = Delayed::get(any::<Delayed>());

    implements!(StageError: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display + From<BuildError> + From<LayoutError>);
    if let StageError::NotConstant { helper, number, .. } = any() {
        let _: (Symbol, usize) = (helper, number);
    }
    if let StageError::BadPolicy { helper, number, .. } = any() {
        let _: (Symbol, usize) = (helper, number);
    }
    if let StageError::Unbounded { helper, limit, .. } = any() {
        let _: (Symbol, usize) = (helper, limit);
    }
    if let StageError::Mismatch { name, declared, defined, .. } = any() {
        let _: (String, String, String) = (name, declared, defined);
    }
    if let StageError::Undefined { name, declared, .. } = any() {
        let _: (String, String) = (name, declared);
    }
    if let StageError::Unfinished { name, declared, .. } = any() {
        let _: (Symbol, String) = (name, declared);
    }
    if let StageError::UnknownMethod { ty, method, .. } = any() {
        let _: (String, Symbol) = (ty, method);
    }
    if let StageError::Inconvertible { from, to, .. } = any() {
        let _: (String, String) = (from, to);
    }
    let _: &[StageError] = &[
        StageError::Build(any::<BuildError>()),
        StageError::Layout(any::<LayoutError>()),
        StageError::UnknownHelper(any::<Symbol>()),
        StageError::NotPending(any::<String>()),
    ];

    implements!(Given: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + From<Var> + From<Const> + From<Type>);
    let _: &[Given] =
        &[Given::Var(any::<Var>()), Given::Constant(any::<Const>()), Given::Type(any::<Type>())];

    implements!(Interface: Send + Sync + Clone + Debug + Default);
    let _: Interface = Interface::extending(any::<&Interface>());
    let _: Interface = Interface::method(
        any::<Interface>(),
        any::<&str>(),
        any::<&[Placeholder]>(),
        any::<&[Placeholder]>(),
    );

    implements!(Placeholder: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    let _: &[Placeholder] = &[Placeholder::This, Placeholder::Is(any::<Type>())];

    implements!(Argument: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    let _: &[Argument] = &[
        Argument::Value(any::<Type>()),
        Argument::Constant(any::<Type>(), any::<Const>()),
        Argument::Type(any::<Type>()),
    ];
    let _: Type = Argument::ty(any::<Argument>());

    implements!(Marked: Send + Sync + Clone + Debug + Default + Policy);
    let _: Marked = Marked::new(any::<Vec<usize>>());
    let _: Option<Argument> =
        Policy::key(any::<&Marked>(), any::<usize>(), any::<Argument>(), any::<&Module>());

    let _: Helper = Helper::new(
        any::<&str>(),
        any::<fn(&[Argument]) -> Vec<Type>>(),
        any::<fn(&mut Stage, &mut FunctionBuilder, &[Argument], &[Var]) -> Result<(), StageError>>(
        ),
    );
    let _: Helper = Helper::with_policy(any::<Helper>(), any::<Marked>());

    implements!(Stage: Default);
    let _: Func = Stage::declare_function(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<&str>(),
        any::<Signature>(),
    );
    let _: Result<(), StageError> = Stage::define_function(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<Func>(),
        any::<Signature>(),
        any::<fn(&mut Stage, &mut FunctionBuilder) -> Result<(), StageError>>(),
    );
    let _: Delayed = Stage::declare_constant(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<&str>(),
        any::<Type>(),
    );
    let _: Delayed = Stage::declare_function_pointer(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<&str>(),
        any::<Signature>(),
    );
    let _: Result<(), StageError> = Stage::define_constant(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<Delayed>(),
        any::<Const>(),
    );
    let _: Result<Const, StageError> =
        Stage::value_of(any::<&Stage>(), any::<&Module>(), any::<Delayed>());
    let _: HeapType = Stage::declare_struct(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<&str>(),
        any::<Option<HeapType>>(),
    );
    let _: Result<(), StageError> = Stage::define_struct(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<HeapType>(),
        any::<&[(&str, Storage)]>(),
    );
    Stage::add_helper(any::<&mut Stage>(), any::<Helper>());
    let _: usize = Stage::copies(any::<&Stage>());
    let _: Result<Vec<Var>, StageError> = Stage::call(
        any::<&mut Stage>(),
        any::<&mut FunctionBuilder>(),
        any::<&str>(),
        any::<&[Given]>(),
    );
    let _: Result<Func, StageError> = Stage::specialize(
        any::<&mut Stage>(),
        any::<&mut Module>(),
        any::<&str>(),
        any::<&[Argument]>(),
    );
    Stage::add_method(any::<&mut Stage>(), any::<HeapType>(), any::<&str>(), any::<Func>());
    Stage::implement(any::<&mut Stage>(), any::<HeapType>(), any::<&Interface>());
    let _: Result<Func, StageError> =
        Stage::method(any::<&Stage>(), any::<&Module>(), any::<Type>(), any::<&str>());
    let _: Result<Vec<Var>, StageError> = Stage::call_method(
        any::<&Stage>(),
        any::<&mut FunctionBuilder>(),
        any::<Var>(),
        any::<&str>(),
        any::<&[Var]>(),
    );
    let _: Result<(), StageError> = Stage::finish(any::<&mut Stage>(), any::<&mut Module>());
    let _: Result<Var, StageError> =
        staging::convert(any::<&mut FunctionBuilder>(), any::<Var>(), any::<Type>());
}

fn in_ir() {
    implements!(BlockData: Send + Sync + Clone + Debug + Default + PartialEq + Eq);
    any::<&mut BlockData>().name = any::<Option<Symbol>>();
    any::<&mut BlockData>().catch = any::<Option<Catch>>();
    any::<&mut BlockData>().params = any::<Vec<Value>>();
    any::<&mut BlockData>().insts = any::<Vec<Inst>>();
    any::<&mut BlockData>().term = any::<Terminator>();
    let _: Option<Value> = BlockData::uses(any::<&BlockData>()).next();
    let _: Option<&mut Value> = BlockData::uses_mut(any::<&mut BlockData>()).next();
    let _: Option<(Op, &[Value])> = BlockData::operations(any::<&BlockData>()).next();
    let _: Option<Value> = BlockData::defs(any::<&BlockData>()).next();

    implements!(Body: Send + Sync + Clone + Debug + Default);
    any::<&mut Body>().form = any::<Form>();
    any::<&mut Body>().params = any::<Vec<Value>>();
    any::<&mut Body>().values = any::<entity::PrimaryMap<Value, ValueData>>();
    any::<&mut Body>().blocks = any::<entity::PrimaryMap<Block, BlockData>>();
    let _: Block = Body::entry(any::<&Body>());
    let _: Value = Body::add_value(any::<&mut Body>(), any::<Type>(), any::<Option<Symbol>>());
    let _: Value = Body::constant(any::<&mut Body>(), any::<Type>(), any::<Const>());
    let _: Value = Body::import(any::<&mut Body>(), any::<ValueData>());
    let _: Block = Body::add_block(any::<&mut Body>(), any::<Option<Symbol>>());
    let _: Type = Body::ty(any::<&Body>(), any::<Value>());
    let _: smallvec::SmallVec<[Type; 4]> = Body::types_of(any::<&Body>(), any::<&[Value]>());
    let _: Option<Const> = Body::as_const(any::<&Body>(), any::<Value>());
    let _: Option<&Inst> = Body::insts(any::<&Body>()).next();
    let _: usize = Body::size(any::<&Body>());
    let _: Block = Body::split_edge(any::<&mut Body>(), any::<Block>(), any::<usize>());
    let _: Block = Body::split_block(any::<&mut Body>(), any::<Block>(), any::<usize>());
    Body::reorder(any::<&mut Body>(), any::<&[Block]>());

    implements!(Catch: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    any::<&mut Catch>().tag = any::<Option<u32>>();
    any::<&mut Catch>().with_exception = any::<bool>();

    implements!(Edge: Send + Sync + Clone + Debug + PartialEq + Eq + From<Block>);
    any::<&mut Edge>().target = any::<Block>();
    any::<&mut Edge>().args = any::<Values>();
    let _: Edge = Edge::new(any::<Block>(), any::<&[Value]>());

    implements!(Exit: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Hash);
    let _: &[Exit] = &[
        Exit::Jump,
        Exit::Branch,
        Exit::Switch,
        Exit::Return,
        Exit::Throw,
        Exit::Unreachable,
        Exit::TailCall(any::<Op>()),
        Exit::Try(any::<Op>()),
    ];

    implements!(Form: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    let _: &[Form] = &[Form::Locals, Form::Ssa];

    implements!(Inst: Send + Sync + Clone + Debug + PartialEq + Eq);
    any::<&mut Inst>().op = any::<Op>();
    any::<&mut Inst>().args = any::<Values>();
    any::<&mut Inst>().results = any::<Values>();
    any::<&mut Inst>().pos = any::<Pos>();
    any::<&mut Inst>().safe = any::<bool>();
    let _: Inst = Inst::new(any::<Op>(), any::<&[Value]>(), any::<&[Value]>(), any::<Pos>());
    let _: Effects = Inst::effects(any::<&Inst>(), any::<&Module>());

    implements!(Terminator: Send + Sync + Clone + Debug + Default + PartialEq + Eq);
    any::<&mut Terminator>().exit = any::<Exit>();
    any::<&mut Terminator>().args = any::<Values>();
    any::<&mut Terminator>().edges = any::<smallvec::SmallVec<[Edge; 2]>>();
    any::<&mut Terminator>().pos = any::<Pos>();
    any::<&mut Terminator>().implicit = any::<bool>();
    let _: Terminator =
        Terminator::new(any::<Exit>(), any::<&[Value]>(), any::<Vec<Edge>>(), any::<Pos>());
    let _: Terminator = Terminator::jump(any::<Edge>(), any::<Pos>());
    let _: Option<Op> = Terminator::op(any::<&Terminator>());
    let _: Option<Block> = Terminator::successors(any::<&Terminator>()).next_back();
    let _: usize = Terminator::successors(any::<&Terminator>()).len();
    let _: Option<Value> = Terminator::uses(any::<&Terminator>()).next();
    let _: Option<&mut Value> = Terminator::uses_mut(any::<&mut Terminator>()).next();

    implements!(ValueData: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    any::<&mut ValueData>().ty = any::<Type>();
    any::<&mut ValueData>().name = any::<Option<Symbol>>();
    any::<&mut ValueData>().constant = any::<Option<Const>>();
    let _: smallvec::SmallVec<[Value; 4]> = any::<Values>();

    implements!(BuildError: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);
    any::<&mut BuildError>().func = any::<Symbol>();
    any::<&mut BuildError>().cause = any::<String>();
    any::<&mut BuildError>().caller = any::<&'static std::panic::Location>();
    any::<&mut BuildError>().pos = any::<Pos>();

    implements!(FunctionBuilder: Send + Sync);
    let _: FunctionBuilder = FunctionBuilder::new(any::<&mut Module>(), any::<Func>());
    let _: &mut Module = FunctionBuilder::module(any::<&mut FunctionBuilder>());
    let _: Func = FunctionBuilder::func(any::<&FunctionBuilder>());
    FunctionBuilder::at(any::<&mut FunctionBuilder>(), any::<Pos>());
    let _: Var =
        FunctionBuilder::param(any::<&mut FunctionBuilder>(), any::<usize>(), any::<&str>());
    let _: Var =
        FunctionBuilder::variable(any::<&mut FunctionBuilder>(), any::<&str>(), any::<Type>());
    let _: Var =
        FunctionBuilder::constant(any::<&mut FunctionBuilder>(), any::<Type>(), any::<Const>());
    let _: Option<Type> = FunctionBuilder::type_of(any::<&FunctionBuilder>(), any::<Var>());
    let _: Label = FunctionBuilder::block(any::<&mut FunctionBuilder>(), any::<&str>());
    let _: Label = FunctionBuilder::current_block(any::<&FunctionBuilder>());
    FunctionBuilder::switch_to(any::<&mut FunctionBuilder>(), any::<Label>());
    let _: bool = FunctionBuilder::has_ended(any::<&FunctionBuilder>());
    FunctionBuilder::assign(any::<&mut FunctionBuilder>(), any::<Var>(), any::<Operand>());
    let _: Vec<Var> =
        FunctionBuilder::emit(any::<&mut FunctionBuilder>(), any::<Op>(), any::<Vec<Var>>());
    let _: Var =
        FunctionBuilder::value(any::<&mut FunctionBuilder>(), any::<Op>(), any::<Vec<Var>>());
    let _: Vec<Var> = FunctionBuilder::emit_catching(
        any::<&mut FunctionBuilder>(),
        any::<Op>(),
        any::<Vec<Var>>(),
        any::<Option<Var>>(),
        any::<Label>(),
    );
    FunctionBuilder::jump(any::<&mut FunctionBuilder>(), any::<Label>());
    FunctionBuilder::branch(
        any::<&mut FunctionBuilder>(),
        any::<Operand>(),
        any::<Label>(),
        any::<Label>(),
    );
    FunctionBuilder::switch(
        any::<&mut FunctionBuilder>(),
        any::<Operand>(),
        any::<&[Label]>(),
        any::<Label>(),
    );
    FunctionBuilder::ret(any::<&mut FunctionBuilder>(), any::<Vec<Var>>());
    FunctionBuilder::throw(any::<&mut FunctionBuilder>(), any::<Operand>());
    FunctionBuilder::tail_call(any::<&mut FunctionBuilder>(), any::<Op>(), any::<Vec<Var>>());
    FunctionBuilder::unreachable(any::<&mut FunctionBuilder>());
    let _: Result<(), BuildError> = FunctionBuilder::finish(any::<FunctionBuilder>());

    implements!(Label: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);

    implements!(Operand: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + From<bool> + From<char> + From<i64> + From<f64> + From<Var> + From<Const>);
    let _: &[Operand] = &[Operand::Var(any::<Var>()), Operand::Const(any::<Const>())];
    let _: Vec<Operand> = Operands::into_list(any::<Vec<Var>>());

    implements!(Var: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);

    implements!(Const: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + Display);
    let _: &[Const] = &[
        Const::Bool(any::<bool>()),
        Const::I32(any::<i32>()),
        Const::I64(any::<i64>()),
        Const::F32(any::<u32>()),
        Const::F64(any::<u64>()),
        Const::Char(any::<char>()),
        Const::Null,
        Const::Func(any::<Func>()),
        Const::Object(any::<Prebuilt>()),
        Const::Undef,
    ];
    let _: Const = Const::f32(any::<f32>());
    let _: Const = Const::f64(any::<f64>());
    let _: Option<Const> = Const::int(any::<Type>(), any::<i64>());
    let _: Const = Const::zero(any::<Type>());
    let _: Option<i64> = Const::as_int(any::<Const>());
    let _: Option<f64> = Const::as_float(any::<Const>());
    let _: Option<Type> = Const::scalar_type(any::<Const>());

    implements!(Effects: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + BitOr);
    let _: Effects = Effects::NONE;
    let _: Effects = Effects::READS;
    let _: Effects = Effects::WRITES;
    let _: Effects = Effects::READS_WORLD;
    let _: Effects = Effects::WRITES_WORLD;
    let _: Effects = Effects::TRAPS;
    let _: Effects = Effects::THROWS;
    let _: Effects = Effects::ALLOCATES;
    let _: Effects = Effects::ESCAPES;
    let _: Effects = Effects::ALL;
    let _: bool = Effects::intersects(any::<Effects>(), any::<Effects>());
    let _: Effects = Effects::without(any::<Effects>(), any::<Effects>());
    let _: bool = Effects::is_functional(any::<Effects>());
    let _: bool = Effects::is_observable(any::<Effects>());

    implements!(Slot: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);
    let _: &[Slot] = &[
        Slot::Field(any::<Field>()),
        Slot::Item(any::<HeapType>()),
        Slot::Length,
        Slot::Cell(any::<HeapType>()),
        Slot::Global(any::<Global>()),
    ];

    implements!(Block: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Block = Block::from_u32(any::<u32>());
    let _: u32 = Block::as_u32(any::<Block>());
    let _: u32 = Block::as_bits(any::<Block>());
    let _: Block = Block::from_bits(any::<u32>());

    implements!(Field: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Field = Field::from_u32(any::<u32>());
    let _: u32 = Field::as_u32(any::<Field>());
    let _: u32 = Field::as_bits(any::<Field>());
    let _: Field = Field::from_bits(any::<u32>());

    implements!(Func: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Func = Func::from_u32(any::<u32>());
    let _: u32 = Func::as_u32(any::<Func>());
    let _: u32 = Func::as_bits(any::<Func>());
    let _: Func = Func::from_bits(any::<u32>());

    implements!(Global: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Global = Global::from_u32(any::<u32>());
    let _: u32 = Global::as_u32(any::<Global>());
    let _: u32 = Global::as_bits(any::<Global>());
    let _: Global = Global::from_bits(any::<u32>());

    implements!(HeapType: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: HeapType = HeapType::from_u32(any::<u32>());
    let _: u32 = HeapType::as_u32(any::<HeapType>());
    let _: u32 = HeapType::as_bits(any::<HeapType>());
    let _: HeapType = HeapType::from_bits(any::<u32>());

    implements!(Opaque: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Opaque = Opaque::from_u32(any::<u32>());
    let _: u32 = Opaque::as_u32(any::<Opaque>());
    let _: u32 = Opaque::as_bits(any::<Opaque>());
    let _: Opaque = Opaque::from_bits(any::<u32>());

    implements!(Prebuilt: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Prebuilt = Prebuilt::from_u32(any::<u32>());
    let _: u32 = Prebuilt::as_u32(any::<Prebuilt>());
    let _: u32 = Prebuilt::as_bits(any::<Prebuilt>());
    let _: Prebuilt = Prebuilt::from_bits(any::<u32>());

    implements!(Value: Send + Sync + Clone + Copy + PartialEq + Eq + PartialOrd + Ord + Hash + entity::EntityRef + entity::packed_option::ReservedValue + Display + Debug);
    let _: Value = Value::from_u32(any::<u32>());
    let _: u32 = Value::as_u32(any::<Value>());
    let _: u32 = Value::as_bits(any::<Value>());
    let _: Value = Value::from_bits(any::<u32>());

    implements!(Function: Send + Sync + Clone + Debug);
    any::<&mut Function>().name = any::<Symbol>();
    any::<&mut Function>().ty = any::<HeapType>();
    any::<&mut Function>().body = any::<Option<Body>>();
    any::<&mut Function>().generator = any::<bool>();
    any::<&mut Function>().explicit = any::<bool>();
    any::<&mut Function>().separate_frame = any::<bool>();
    any::<&mut Function>().consumed = any::<Vec<usize>>();
    any::<&mut Function>().noinline = any::<bool>();
    any::<&mut Function>().exported = any::<bool>();
    any::<&mut Function>().removed = any::<bool>();
    any::<&mut Function>().pos = any::<Pos>();

    implements!(GlobalData: Send + Sync + Clone + Debug + PartialEq + Eq);
    any::<&mut GlobalData>().name = any::<Symbol>();
    any::<&mut GlobalData>().ty = any::<Type>();
    any::<&mut GlobalData>().mutable = any::<bool>();
    any::<&mut GlobalData>().initial = any::<Option<Const>>();
    let _: GlobalData = GlobalData::new(any::<&str>(), any::<Type>(), any::<Const>());

    implements!(Meaning: Send + Sync + Clone + Debug);
    let _: Meaning = Meaning::new(any::<fn(&[Const]) -> Result<Const, Trap>>());
    let _: Result<Const, Trap> = Meaning::eval(any::<&Meaning>(), any::<&[Const]>());

    implements!(Module: Send + Sync + Clone + Debug + Default);
    any::<&mut Module>().target = any::<Target>();
    any::<&mut Module>().types = any::<Types>();
    any::<&mut Module>().funcs = any::<entity::PrimaryMap<Func, Function>>();
    any::<&mut Module>().globals = any::<entity::PrimaryMap<Global, GlobalData>>();
    any::<&mut Module>().prebuilt = any::<entity::PrimaryMap<Prebuilt, PrebuiltData>>();
    any::<&mut Module>().opaques = any::<entity::PrimaryMap<Opaque, OpaqueData>>();
    any::<&mut Module>().open = any::<bool>();
    let _: Func = Module::declare(any::<&mut Module>(), any::<&str>(), any::<Signature>());
    let _: Func = Module::declare_as(any::<&mut Module>(), any::<&str>(), any::<HeapType>());
    let _: Func = Module::declare_generator(
        any::<&mut Module>(),
        any::<&str>(),
        any::<Vec<Type>>(),
        any::<Type>(),
        any::<Option<Type>>(),
    );
    let _: Option<Func> = Module::func_named(any::<&Module>(), any::<&str>());
    let _: &Signature = Module::signature(any::<&Module>(), any::<Func>());
    let _: Option<(Type, Option<Type>)> = Module::generator_types(any::<&Module>(), any::<Func>());
    let _: Storage = Module::storage(any::<&Module>(), any::<Slot>());
    let _: Option<Type> = Module::type_of(any::<&Module>(), any::<Const>());
    let _: Option<(Func, &Body)> = Module::bodies(any::<&Module>()).next();
    let _: usize = Module::size(any::<&Module>());

    implements!(OpaqueData: Send + Sync + Clone + Debug);
    any::<&mut OpaqueData>().name = any::<Symbol>();
    any::<&mut OpaqueData>().signature = any::<Signature>();
    any::<&mut OpaqueData>().effects = any::<Effects>();
    any::<&mut OpaqueData>().cost = any::<u32>();
    any::<&mut OpaqueData>().meaning = any::<Option<Meaning>>();
    let _: OpaqueData = OpaqueData::new(any::<&str>(), any::<Signature>(), any::<Effects>());
    let _: OpaqueData = OpaqueData::with_cost(any::<OpaqueData>(), any::<u32>());
    let _: OpaqueData =
        OpaqueData::with_meaning(any::<OpaqueData>(), any::<fn(&[Const]) -> Result<Const, Trap>>());

    implements!(PrebuiltData: Send + Sync + Clone + Debug + PartialEq + Eq);
    any::<&mut PrebuiltData>().name = any::<Symbol>();
    any::<&mut PrebuiltData>().ty = any::<HeapType>();
    any::<&mut PrebuiltData>().contents = any::<Vec<Const>>();
    let _: PrebuiltData = PrebuiltData::new(any::<&str>(), any::<HeapType>(), any::<Vec<Const>>());

    implements!(Op: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + From<Prim>);
    let _: &[Op] = &[
        Op::Prim(any::<Prim>()),
        Op::Const,
        Op::SameAs,
        Op::Select,
        Op::Malloc(any::<HeapType>()),
        Op::New(any::<HeapType>()),
        Op::GetField(any::<Field>()),
        Op::SetField(any::<Field>()),
        Op::MallocArray(any::<HeapType>()),
        Op::NewArray(any::<HeapType>()),
        Op::GetItem(any::<HeapType>()),
        Op::SetItem(any::<HeapType>()),
        Op::Length,
        Op::Alloc(any::<HeapType>()),
        Op::PtrAdd,
        Op::Load(any::<HeapType>()),
        Op::Store(any::<HeapType>()),
        Op::Free,
        Op::GetGlobal(any::<Global>()),
        Op::SetGlobal(any::<Global>()),
        Op::CastPointer(any::<Type>()),
        Op::CheckedCast(any::<Type>()),
        Op::IsInstance(any::<Type>()),
        Op::PtrEq,
        Op::IdentityHash,
        Op::KeepAlive,
        Op::IncRef,
        Op::DecRef,
        Op::Call(any::<Func>()),
        Op::CallIndirect(any::<HeapType>()),
        Op::Print,
        Op::Yield,
        Op::Resume,
        Op::ResumeThrow,
        Op::Close,
        Op::FailResume,
        Op::Opaque(any::<Opaque>()),
    ];
    let _: &'static str = Op::name(any::<Op>(), any::<&Module>());
    let _: Effects = Op::effects(any::<Op>(), any::<&Module>());
    let _: Option<Slot> = Op::slot(any::<Op>(), any::<&Types>());
    let _: bool = Op::is_allocation(any::<Op>());
    let _: Option<HeapType> = Op::allocated(any::<Op>());
    let _: bool = Op::is_load(any::<Op>());
    let _: bool = Op::is_store(any::<Op>());
    let _: bool = Op::is_commutative(any::<Op>());
    let _: Result<OpTypes, TypeError> =
        Op::types(any::<Op>(), any::<&Module>(), any::<Func>(), any::<&[Type]>());
    let _: Result<OpTypes, TypeError> =
        Op::check(any::<Op>(), any::<&Module>(), any::<Func>(), any::<&[Type]>());

    implements!(Prim: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);
    let _: &[Prim] = &[
        Prim::Add,
        Prim::Sub,
        Prim::Mul,
        Prim::Div,
        Prim::DivStrict,
        Prim::DivU,
        Prim::Rem,
        Prim::RemU,
        Prim::Neg,
        Prim::Abs,
        Prim::AddOvf,
        Prim::SubOvf,
        Prim::MulOvf,
        Prim::CheckIndex,
        Prim::And,
        Prim::Or,
        Prim::Xor,
        Prim::Not,
        Prim::Shl,
        Prim::Shr,
        Prim::ShrU,
        Prim::Rotl,
        Prim::Rotr,
        Prim::Clz,
        Prim::Ctz,
        Prim::Popcnt,
        Prim::Eq,
        Prim::Ne,
        Prim::Lt,
        Prim::Le,
        Prim::Gt,
        Prim::Ge,
        Prim::LtU,
        Prim::LeU,
        Prim::GtU,
        Prim::GeU,
        Prim::Fadd,
        Prim::Fsub,
        Prim::Fmul,
        Prim::Fdiv,
        Prim::Fmin,
        Prim::Fmax,
        Prim::Fsqrt,
        Prim::Fceil,
        Prim::Ffloor,
        Prim::Ftrunc,
        Prim::Fnearest,
        Prim::Fneg,
        Prim::Fabs,
        Prim::Fcopysign,
        Prim::Feq,
        Prim::Fne,
        Prim::Flt,
        Prim::Fle,
        Prim::Fgt,
        Prim::Fge,
        Prim::Extend8,
        Prim::Extend16,
        Prim::Extend32,
        Prim::Extend,
        Prim::ExtendU,
        Prim::Wrap,
        Prim::BoolToI32,
        Prim::CharToInt,
        Prim::IntToChar,
        Prim::ToF32,
        Prim::ToF64,
        Prim::ToI32,
        Prim::ToI64,
        Prim::Promote,
        Prim::Demote,
        Prim::F32ToBits,
        Prim::F64ToBits,
        Prim::BitsToF32,
        Prim::BitsToF64,
    ];
    let _: &[Prim] = Prim::ALL;
    let _: &'static str = Prim::name(any::<Prim>());
    let _: Option<Prim> = Prim::named(any::<&str>());
    let _: Scheme = Prim::scheme(any::<Prim>());
    let _: u32 = Prim::cost(any::<Prim>());
    let _: bool = Prim::is_commutative(any::<Prim>());
    let _: bool = Prim::can_trap(any::<Prim>());
    let _: bool = Prim::is_checked(any::<Prim>());
    let _: bool = Prim::can_trap_on(any::<Prim>(), any::<&[Option<Const>]>());
    let _: Result<Const, Trap> = Prim::eval(any::<Prim>(), any::<&[Const]>());

    implements!(Role: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    let _: &[Role] = &[Role::Same, Role::Fixed(any::<Type>())];
    let _: Type = Role::at(any::<Role>(), any::<Type>());

    implements!(Scheme: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    any::<&mut Scheme>().domain = any::<TypeSet>();
    any::<&mut Scheme>().arity = any::<usize>();
    any::<&mut Scheme>().result = any::<Role>();

    implements!(Trap: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash + std::error::Error + Display);
    let _: &[Trap] = &[
        Trap::DivisionByZero,
        Trap::Overflow,
        Trap::NotACharacter,
        Trap::OutOfBounds,
        Trap::Null,
        Trap::NegativeLength,
        Trap::FailedCast,
        Trap::Unreachable,
        Trap::UncaughtException,
        Trap::GeneratorRunning,
        Trap::GeneratorFinished,
        Trap::Undefined,
    ];

    implements!(OpTypes: Send + Sync + Clone + Debug + PartialEq + Eq);
    any::<&mut OpTypes>().operands = any::<smallvec::SmallVec<[Type; 3]>>();
    any::<&mut OpTypes>().results = any::<smallvec::SmallVec<[Type; 3]>>();

    implements!(TypeError: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);

    implements!(Target: Send + Sync + Clone + Copy + Debug + Default);
    any::<&mut Target>().name = any::<&'static str>();
    any::<&mut Target>().largest_exact_int = any::<u64>();
    any::<&mut Target>().immediates = any::<bool>();
    any::<&mut Target>().multiple_results = any::<bool>();
    any::<&mut Target>().ssa = any::<bool>();
    any::<&mut Target>().strict_undef = any::<bool>();
    any::<&mut Target>().switch = any::<bool>();
    any::<&mut Target>().initializing_stores = any::<bool>();
    any::<&mut Target>().index_type = any::<Type>();
    any::<&mut Target>().growth_percent = any::<u32>();
    any::<&mut Target>().optimized_later = any::<bool>();
    let _: Target = Target::with_operators(any::<Target>(), any::<fn(Op, Type) -> bool>());
    let _: Target = Target::with_constants(any::<Target>(), any::<fn(Const) -> bool>());
    let _: Target = Target::with_costs(any::<Target>(), any::<fn(Op) -> u32>());
    let _: bool = Target::has_op(any::<&Target>(), any::<Op>(), any::<Type>());
    let _: u32 = Target::cost(any::<&Target>(), any::<Op>());
    let _: bool = Target::may_create(any::<&Target>(), any::<Const>());

    implements!(FieldData: Send + Sync + Clone + Debug + PartialEq + Eq);
    any::<&mut FieldData>().name = any::<Symbol>();
    any::<&mut FieldData>().owner = any::<HeapType>();
    any::<&mut FieldData>().index = any::<u32>();
    any::<&mut FieldData>().storage = any::<Storage>();

    implements!(HeapKind: Send + Sync + Clone + Debug + PartialEq + Eq + Hash);
    if let HeapKind::Generator { yields, receives, .. } = any() {
        let _: (Type, Option<Type>) = (yields, receives);
    }
    let _: &[HeapKind] = &[
        HeapKind::Abstract,
        HeapKind::Bottom(any::<HeapType>()),
        HeapKind::Struct(any::<Vec<Field>>()),
        HeapKind::Array(any::<Storage>()),
        HeapKind::Func(any::<Signature>()),
    ];

    implements!(HeapTypeData: Send + Sync + Clone + Debug + PartialEq + Eq);
    any::<&mut HeapTypeData>().name = any::<Option<Symbol>>();
    any::<&mut HeapTypeData>().parent = any::<Option<HeapType>>();
    any::<&mut HeapTypeData>().kind = any::<HeapKind>();
    any::<&mut HeapTypeData>().finalized = any::<bool>();
    any::<&mut HeapTypeData>().counted = any::<bool>();

    implements!(LayoutError: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);

    implements!(Types: Send + Sync + Clone + Debug + Default + Index<HeapType> + Index<Field>);
    let _: String = Types::show(any::<&Types>(), any::<Type>());
    let _: usize = Types::DEEPEST;
    let _: HeapType = Types::any();
    let _: HeapType = Types::declare(any::<&mut Types>(), any::<&str>(), any::<Option<HeapType>>());
    let _: Result<(), LayoutError> =
        Types::define_struct(any::<&mut Types>(), any::<HeapType>(), any::<&[(&str, Storage)]>());
    let _: Result<(), LayoutError> =
        Types::define_like(any::<&mut Types>(), any::<HeapType>(), any::<HeapType>());
    let _: HeapType =
        Types::add_struct(any::<&mut Types>(), any::<&str>(), any::<&[(&str, Type)]>());
    let _: HeapType = Types::add_substruct(
        any::<&mut Types>(),
        any::<&str>(),
        any::<HeapType>(),
        any::<&[(&str, Type)]>(),
    );
    let _: Result<(), LayoutError> =
        Types::set_counted(any::<&mut Types>(), any::<HeapType>(), any::<bool>());
    let _: Result<(), LayoutError> =
        Types::set_finalized(any::<&mut Types>(), any::<HeapType>(), any::<bool>());
    let _: HeapType = Types::intern(any::<&mut Types>(), any::<HeapKind>());
    let _: HeapType = Types::array(any::<&mut Types>(), any::<Type>());
    let _: HeapType = Types::generator(any::<&mut Types>(), any::<Type>(), any::<Option<Type>>());
    let _: Type = Types::ptr(any::<&mut Types>(), any::<Type>());
    let _: Option<(HeapType, &HeapTypeData)> = Types::iter(any::<&Types>()).next();
    let _: usize = Types::iter(any::<&Types>()).len();
    let _: Option<HeapType> = Types::named(any::<&Types>(), any::<&str>());
    let _: &[Field] = Types::fields(any::<&Types>(), any::<HeapType>());
    let _: Option<Field> = Types::field_named(any::<&Types>(), any::<HeapType>(), any::<&str>());
    let _: Option<Storage> = Types::element(any::<&Types>(), any::<HeapType>());
    let _: Option<&Signature> = Types::signature(any::<&Types>(), any::<HeapType>());
    let _: Option<HeapType> = Types::ancestors(any::<&Types>(), any::<HeapType>()).next();
    let _: bool = Types::extends(any::<&Types>(), any::<HeapType>(), any::<HeapType>());
    let _: bool = Types::is_subtype(any::<&Types>(), any::<Type>(), any::<Type>());
    let _: Option<Type> = Types::join(any::<&Types>(), any::<Type>(), any::<Type>());
    let _: bool = Types::is_counted(any::<&Types>(), any::<Type>());

    implements!(Packing: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    let _: &[Packing] = &[Packing::I8, Packing::U8, Packing::I16, Packing::U16];
    let _: i64 = Packing::narrow(any::<Packing>(), any::<i64>());

    implements!(Signature: Send + Sync + Clone + Debug + Default + PartialEq + Eq + Hash);
    any::<&mut Signature>().params = any::<Vec<Type>>();
    any::<&mut Signature>().results = any::<Vec<Type>>();
    let _: Signature = Signature::new(any::<Vec<Type>>(), any::<Vec<Type>>());

    implements!(Storage: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    any::<&mut Storage>().ty = any::<Type>();
    any::<&mut Storage>().packing = any::<Option<Packing>>();
    any::<&mut Storage>().mutable = any::<bool>();
    let _: Storage = Storage::of(any::<Type>());
    let _: Storage = Storage::packed(any::<Storage>(), any::<Packing>());
    let _: Storage = Storage::immutable(any::<Storage>());

    implements!(Type: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);
    let _: &[Type] = &[
        Type::Bool,
        Type::I32,
        Type::I64,
        Type::F32,
        Type::F64,
        Type::Char,
        Type::Ref(any::<HeapType>()),
        Type::NonNull(any::<HeapType>()),
        Type::Ptr(any::<HeapType>()),
        Type::Opaque(any::<HeapType>()),
    ];
    let _: Type = Type::any();
    let _: Option<HeapType> = Type::referent(any::<Type>());
    let _: bool = Type::is_pointer(any::<Type>());
    let _: Type = Type::nullable(any::<Type>());
    let _: Type = Type::non_null(any::<Type>());

    implements!(TypeSet: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    let _: TypeSet = TypeSet::EMPTY;
    let _: TypeSet = TypeSet::BOOL;
    let _: TypeSet = TypeSet::INT;
    let _: TypeSet = TypeSet::FLOAT;
    let _: TypeSet = TypeSet::CHAR;
    let _: TypeSet = TypeSet::REF;
    let _: TypeSet = TypeSet::PTR;
    let _: TypeSet = TypeSet::ALL;
    let _: TypeSet = TypeSet::of(any::<Type>());
    let _: TypeSet = TypeSet::union(any::<TypeSet>(), any::<TypeSet>());
    let _: TypeSet = TypeSet::intersection(any::<TypeSet>(), any::<TypeSet>());
    let _: bool = TypeSet::contains(any::<TypeSet>(), any::<Type>());
    let _: Option<Type> = TypeSet::scalars(any::<TypeSet>()).next();
    let _: Pos = any::<ir::Pos>();
}

fn in_region() {
    implements!(Analysis: Send + Sync + Clone + Debug + Default + egg::Analysis<Node>);
    any::<&mut Analysis>().conflict = any::<Option<(Const, Const)>>();
    let _: Analysis = Analysis::new(any::<&Module>());

    implements!(Facts: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq);
    any::<&mut Facts>().ty = any::<Option<Type>>();
    any::<&mut Facts>().constant = any::<Option<Const>>();
    any::<&mut Facts>().object = any::<Option<Value>>();
    any::<&mut Facts>().private = any::<bool>();
    any::<&mut Facts>().nonneg = any::<bool>();

    implements!(Contradiction: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);
    any::<&mut Contradiction>().pos = any::<Pos>();
    any::<&mut Contradiction>().rules = any::<[String; 2]>();
    any::<&mut Contradiction>().values = any::<[Const; 2]>();

    implements!(Firing: Send + Sync + Clone + Copy + Debug + PartialEq + Eq);
    any::<&mut Firing>().rule = any::<usize>();
    any::<&mut Firing>().pos = any::<Pos>();

    implements!(Apply: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);
    let _: Apply = Apply::new(any::<Operator>(), any::<&[egg::Id]>(), any::<Option<Type>>());
    let _: Option<(Op, &[egg::Id])> =
        Apply::to_op(any::<&Apply>(), any::<fn(egg::Id) -> Option<Type>>());
    let _: Operator = Apply::operator(any::<&Apply>());
    let _: &[egg::Id] = Apply::operands(any::<&Apply>());
    let _: Apply = Apply::canonical(any::<Apply>());

    implements!(Node: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + egg::Language + Display);
    if let Node::Site { object, removable, .. } = any() {
        let _: (Value, bool) = (object, removable);
    }
    let _: &[Node] = &[
        Node::Apply(any::<Apply>()),
        Node::Const(any::<Const>(), any::<Type>()),
        Node::Value(any::<Value>(), any::<Type>()),
        Node::Key(any::<Slot>()),
        Node::Type(any::<Type>()),
        Node::Heap(any::<u32>()),
        Node::PrivateHeap,
        Node::Globals,
    ];
    let _: Option<Type> = Node::ty(any::<&Node>());
    let _: Option<Operator> = Node::operator(any::<&Node>());
    let _: Option<Const> = Node::constant(any::<&Node>());
    let _: Option<Type> = Node::as_type(any::<&Node>());

    implements!(BlockGraph: Send + Sync);
    any::<&mut BlockGraph>().egraph = any::<EGraph>();
    let _: BlockGraph = BlockGraph::load(any::<&Module>(), any::<&Body>(), any::<Block>());
    let _: Option<egg::Id> = BlockGraph::class_of(any::<&BlockGraph>(), any::<Value>());
    let _: Option<egg::Id> = BlockGraph::heap_after(any::<&BlockGraph>(), any::<usize>());
    let _: Vec<region::Rewrite> = region::rewrites(any::<&RuleSet>());
    let _: u32 = CostModel::operation(any::<&Size>(), any::<Op>(), any::<Type>(), any::<&Target>());
    let _: u32 =
        CostModel::constant(any::<&Size>(), any::<Const>(), any::<Type>(), any::<&Target>());
    let _: bool = CostModel::counts_executions(any::<&Size>());

    implements!(Effort: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + serde::Serialize + AddAssign);
    any::<&mut Effort>().applied = any::<usize>();
    any::<&mut Effort>().won = any::<usize>();
    any::<&mut Effort>().nodes_added = any::<usize>();
    any::<&mut Effort>().hit_budget = any::<usize>();

    implements!(Size: Send + Sync + Clone + Copy + Debug + Default + CostModel);
    let _ = Size;

    implements!(Speed: Send + Sync + Clone + Copy + Debug + Default + CostModel);
    let _ = Speed;

    implements!(Windows: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + serde::Serialize + AddAssign);
    any::<&mut Windows>().searched = any::<usize>();
    any::<&mut Windows>().improved = any::<usize>();
    any::<&mut Windows>().skipped = any::<usize>();
    let _: bool = region::search_windows(
        any::<&mut Body>(),
        any::<&Module>(),
        any::<usize>(),
        any::<&dyn CostModel>(),
        any::<fn(EGraph) -> EGraph>(),
    );

    implements!(Event: Send + Sync + Clone + Debug + PartialEq + Eq + Hash);
    any::<&mut Event>().rule = any::<usize>();
    any::<&mut Event>().pos = any::<Pos>();
    any::<&mut Event>().term = any::<String>();
    any::<&mut Event>().verdict = any::<region::Verdict>();

    implements!(region::Verdict: Send + Sync + Clone + Debug + PartialEq + Eq + Hash);
    let _: &[region::Verdict] = &[
        region::Verdict::Fired(any::<String>()),
        region::Verdict::NoMatch,
        region::Verdict::GuardFalse,
        region::Verdict::Preempted(any::<usize>()),
        region::Verdict::Unwritable,
        region::Verdict::OutOfBudget,
        region::Verdict::LostOnCost(any::<String>()),
    ];
    let _: egg::EGraph<Node, Analysis> = any::<EGraph>();
    let _: egg::Rewrite<Node, Analysis> = any::<region::Rewrite>();
}

fn in_report() {
    implements!(Explanation: Send + Sync);
    let _: String = Explanation::dot(any::<&Explanation>());
    let _: String = Explanation::html(any::<&Explanation>(), any::<&str>());
    let _: String = Explanation::text(any::<&Explanation>());
    let _: Result<String, RuleError> = Explanation::rule(any::<&Explanation>(), any::<&str>());
    let _: Explanation =
        Explanation::new(any::<&Module>(), any::<&Module>(), any::<&Report>(), any::<&RuleSet>());
    let _: Explanation = Explanation::only(any::<Explanation>(), any::<Func>());
}

fn in_rules() {
    implements!(Checker: Send + Sync + Clone + Debug + Default);
    let _: Checker = Checker::new();
    let _: Checker = Checker::solver(any::<Checker>(), any::<Option<PathBuf>>());
    let _: Checker = Checker::timeout(any::<Checker>(), any::<Duration>());
    let _: Checker = Checker::samples(any::<Checker>(), any::<usize>());
    let _: rules::Verdict = Checker::check(any::<&Checker>(), any::<&Rule>());

    implements!(Counterexample: Send + Sync + Clone + Debug + Display);
    any::<&mut Counterexample>().matched = any::<String>();
    any::<&mut Counterexample>().values = any::<Vec<(String, String)>>();
    any::<&mut Counterexample>().left = any::<String>();
    any::<&mut Counterexample>().right = any::<String>();
    any::<&mut Counterexample>().program = any::<Option<Module>>();

    implements!(Doubt: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);
    let _: &[Doubt] = &[
        Doubt::NoSolver,
        Doubt::NeverApplied,
        Doubt::Vacuous,
        Doubt::TimedOut,
        Doubt::SolverFailed(any::<String>()),
        Doubt::UserFunction,
        Doubt::TooManyTypes,
    ];

    implements!(Refutation: Send + Sync + Clone + Debug + std::error::Error + Display);
    let _: &[Refutation] = &[
        Refutation::Counterexample(any::<Box<Counterexample>>()),
        Refutation::Example(any::<Diagnostic>()),
    ];

    implements!(rules::Verdict: Send + Sync + Clone + Debug);
    let _: &[rules::Verdict] = &[
        rules::Verdict::Proved,
        rules::Verdict::Tested(any::<Doubt>()),
        rules::Verdict::Refuted(any::<Refutation>()),
    ];
    let _: &'static str = rules::Verdict::word(any::<&rules::Verdict>());

    implements!(Operator: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash);
    let _: &[Operator] = &[
        Operator::Prim(any::<Prim>()),
        Operator::SameAs,
        Operator::Select,
        Operator::PtrAdd,
        Operator::PtrEq,
        Operator::CastPointer,
        Operator::CheckedCast,
        Operator::IsInstance,
        Operator::Malloc,
        Operator::Virtual,
        Operator::Fresh,
        Operator::GetField,
        Operator::SetField,
        Operator::VSet,
        Operator::Known,
        Operator::Free,
        Operator::VFree,
        Operator::IncRef,
        Operator::VIncRef,
        Operator::DecRef,
        Operator::VDecRef,
        Operator::KeepAlive,
        Operator::VKeepAlive,
        Operator::Custom(any::<Symbol>()),
    ];
    let _: Option<Operator> = Operator::built_in().next();
    let _: &'static str = Operator::name(any::<Operator>());
    let _: bool = Operator::is_commutative(any::<Operator>());

    implements!(Predicate: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash);
    let _: &[Predicate] = &[
        Predicate::Private,
        Predicate::Removable,
        Predicate::Distinct,
        Predicate::NonNull,
        Predicate::IsA,
        Predicate::IsNotA,
        Predicate::NonNeg,
        Predicate::NonZero,
    ];

    implements!(Rule: Send + Sync + Clone + Debug);
    let _: &str = Rule::name(any::<&Rule>());
    let _: &str = Rule::doc(any::<&Rule>());
    let _: &str = Rule::family(any::<&Rule>());
    let _: &str = Rule::text(any::<&Rule>());
    let _: &str = Rule::file(any::<&Rule>());
    let _: Pos = Rule::pos(any::<&Rule>());
    let _: bool = Rule::is_two_way(any::<&Rule>());
    let _: bool = Rule::is_eager(any::<&Rule>());
    let _: usize = Rule::example_count(any::<&Rule>());
    let _: bool = Rule::is_shipped(any::<&Rule>());

    implements!(RuleError: Send + Sync + Debug + std::error::Error + Display);
    if let RuleError::Unreadable { path, cause, .. } = any() {
        let _: (PathBuf, std::io::Error) = (path, cause);
    }
    if let RuleError::UnknownRule { name, help, .. } = any() {
        let _: (String, Option<String>) = (name, help);
    }
    if let RuleError::UnfitOperator { name, cause, .. } = any() {
        let _: (String, &'static str) = (name, cause);
    }
    let _: &[RuleError] = &[
        RuleError::EmptyFolder(any::<PathBuf>()),
        RuleError::Invalid(any::<Vec<Diagnostics>>()),
        RuleError::NameTaken(any::<String>()),
    ];

    implements!(RuleSet: Send + Sync + Clone + Debug + Default);
    let _: RuleSet = RuleSet::empty();
    let _: RuleSet = RuleSet::shipped();
    let _: Result<(), RuleError> =
        RuleSet::add_text(any::<&mut RuleSet>(), any::<&str>(), any::<&str>());
    let _: Result<(), RuleError> = RuleSet::add_path(any::<&mut RuleSet>(), any::<&str>());
    let _: Result<(), RuleError> = RuleSet::disable(any::<&mut RuleSet>(), any::<&str>());
    let _: Result<&Rule, RuleError> = RuleSet::named(any::<&RuleSet>(), any::<&str>());
    let _: Option<&Rule> = RuleSet::iter(any::<&RuleSet>()).next();
    let _: Result<(), RuleError> = RuleSet::add_predicate(
        any::<&mut RuleSet>(),
        any::<&str>(),
        any::<&[Type]>(),
        any::<fn(&[Const]) -> bool>(),
    );
    let _: Result<(), RuleError> =
        RuleSet::add_operator(any::<&mut RuleSet>(), any::<&OpaqueData>());
}

fn in_root() {
    implements!(UnknownName: Send + Sync + Clone + Debug + PartialEq + Eq + std::error::Error + Display);

    implements!(Coverage: Send + Sync + Clone + Debug);
    let _: Coverage = Coverage::new(any::<&RuleSet>());
    Coverage::add(any::<&mut Coverage>(), any::<&Stats>());
    let _: &[Usage] = Coverage::rules(any::<&Coverage>());

    implements!(eggress::Error: Send + Sync + Clone + Debug + std::error::Error + Display + From<Diagnostics>);
    if let eggress::Error::FalseRule { function, source, .. } = any() {
        let _: (&'static str, Contradiction) = (function, source);
    }
    if let eggress::Error::MergedConstants { function, pos, values, rules, .. } = any() {
        let _: (&'static str, Pos, [Const; 2], Vec<String>) = (function, pos, values, rules);
    }
    if let eggress::Error::Internal { function, pass, message, .. } = any() {
        let _: (Option<&'static str>, Pass, String) = (function, pass, message);
    }
    if let eggress::Error::OwnPass { function, name, message, .. } = any() {
        let _: (&'static str, &'static str, String) = (function, name, message);
    }
    let _: &[eggress::Error] = &[
        eggress::Error::Invalid(any::<Diagnostics>()),
        eggress::Error::UnknownPass(any::<&'static str>()),
        eggress::Error::UnknownRule(any::<String>()),
        eggress::Error::Threads(any::<String>()),
    ];

    implements!(Level: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + FromStr + Display);
    let _: &[Level] = &[Level::O0, Level::O1, Level::O2, Level::O3];
    let _: &[Level] = Level::ALL;
    let _: &'static str = Level::name(any::<Level>());

    implements!(Optimizer: Send + Sync + Clone + Default);
    let _: Optimizer = Optimizer::new();
    let _: Optimizer = Optimizer::level(any::<Optimizer>(), any::<Level>());
    let _: Optimizer = Optimizer::pipeline(any::<Optimizer>(), any::<Pipeline>());
    let _: Optimizer = Optimizer::rules(any::<Optimizer>(), any::<RuleSet>());
    let _: Optimizer = Optimizer::passes(any::<Optimizer>(), any::<Vec<Pass>>());
    let _: Optimizer =
        Optimizer::add_pass(any::<Optimizer>(), any::<&'static str>(), any::<fn(PassContext)>());
    let _: Optimizer = Optimizer::emit(any::<Optimizer>(), any::<Form>());
    let _: Optimizer = Optimizer::coalesce(any::<Optimizer>(), any::<Strategy>());
    let _: Optimizer = Optimizer::cost_model(any::<Optimizer>(), any::<Size>());
    let _: Optimizer = Optimizer::threads(any::<Optimizer>(), any::<usize>());
    let _: Optimizer = Optimizer::verify_each(any::<Optimizer>(), any::<bool>());
    let _: Optimizer = Optimizer::incremental(any::<Optimizer>(), any::<bool>());
    let _: Optimizer = Optimizer::snapshot_after(any::<Optimizer>(), any::<Pass>());
    let _: Optimizer = Optimizer::trace(any::<Optimizer>());
    let _: Optimizer = Optimizer::watch(any::<Optimizer>(), any::<&str>());
    let _: Optimizer = Optimizer::on_progress(any::<Optimizer>(), any::<fn(Pass, usize, usize)>());
    let _: &RuleSet = Optimizer::rule_set(any::<&Optimizer>());
    let _: Result<Report, eggress::Error> =
        Optimizer::optimize(any::<&Optimizer>(), any::<&mut Module>());

    implements!(Pass: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + FromStr + Display);
    let _: &[Pass] = &[
        Pass::Phis,
        Pass::Clean,
        Pass::Regions,
        Pass::Spill,
        Pass::Calls,
        Pass::PruneCalls,
        Pass::TailRecursion,
        Pass::Thread,
        Pass::Inline,
        Pass::Unbox,
        Pass::Defer,
        Pass::InlineRecursion,
        Pass::Unroll,
        Pass::Rotate,
        Pass::Hoist,
        Pass::Peel,
        Pass::ReduceStrength,
        Pass::DuplicateTails,
        Pass::RemoveFunctions,
        Pass::Saturate,
        Pass::Sink,
        Pass::Coalesce,
        Pass::Own(any::<&'static str>()),
    ];
    let _: &[Pass] = Pass::ALL;
    let _: &'static str = Pass::name(any::<Pass>());

    implements!(PassContext: Send + Sync);
    any::<&mut PassContext>().body = any::<&mut Body>();
    any::<&mut PassContext>().func = any::<Func>();
    any::<&mut PassContext>().module = any::<&Module>();
    PassContext::fail(any::<PassContext>(), any::<&str>());

    implements!(Pipeline: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Hash + FromStr + Display);
    let _: &[Pipeline] = &[Pipeline::EGraph, Pipeline::Classic];
    let _: &[Pipeline] = Pipeline::ALL;
    let _: &'static str = Pipeline::name(any::<Pipeline>());

    implements!(Report: Send + Sync + Clone + Debug + Default);
    any::<&mut Report>().stats = any::<Stats>();
    any::<&mut Report>().snapshots = any::<Vec<Snapshot>>();
    any::<&mut Report>().firings = any::<Vec<(Func, Vec<Firing>)>>();
    any::<&mut Report>().events = any::<Vec<(Func, Vec<Event>)>>();

    implements!(Snapshot: Send + Sync + Clone + Debug);
    any::<&mut Snapshot>().pass = any::<Pass>();
    any::<&mut Snapshot>().func = any::<Func>();
    any::<&mut Snapshot>().body = any::<Body>();

    implements!(Stats: Send + Sync + Clone + Debug + Default + serde::Serialize);
    any::<&mut Stats>().ops_before = any::<usize>();
    any::<&mut Stats>().ops_after = any::<usize>();
    any::<&mut Stats>().optimize_seconds = any::<f64>();
    any::<&mut Stats>().rules = any::<BTreeMap<String, usize>>();
    any::<&mut Stats>().over_budget = any::<Vec<String>>();
    any::<&mut Stats>().windows = any::<Windows>();
    any::<&mut Stats>().saturation = any::<BTreeMap<String, Effort>>();
    any::<&mut Stats>().frames = any::<BTreeMap<String, usize>>();
    any::<&mut Stats>().flow = any::<flow::Counts>();
    any::<&mut Stats>().coalescing = any::<Savings>();
    any::<&mut Stats>().remarks = any::<Vec<Remark>>();

    implements!(Usage: Send + Sync + Clone + Debug + Default + PartialEq + Eq);
    any::<&mut Usage>().rule = any::<String>();
    any::<&mut Usage>().fired = any::<usize>();
    any::<&mut Usage>().won = any::<usize>();
    any::<&mut Usage>().nodes_added = any::<usize>();
    any::<&mut Usage>().programs = any::<usize>();
}
