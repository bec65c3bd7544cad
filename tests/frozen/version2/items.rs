//! Names the rest of what was added, at its types. This is compiled, and never called.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt::{Debug, Display};
use std::hash::Hash;

use eggress::diagnostic::Pos;
use eggress::egg::{FromOp, Id};
use eggress::ir::{Bounds, Const, HeapType, Op, OpaqueData, Symbol, Terminator, Type};
use eggress::profile::{Callee, Fingerprint, Profile, ProfileError};
use eggress::region::{
    self, Choices, Facts, LocalSearch, Node, Proof, ProofStep, RegionClass, RegionNode, Root,
    SaturatedRegion, Source, Unproved, Way, WrongPicks,
};
use eggress::report::Survivor;
use eggress::rules::{Counterexample, Doubt, Known, Operator, Predicate, Trial};

fn any<T>() -> T {
    unreachable!()
}

macro_rules! fields {
    ($($owner:ty { $($field:ident: $ty:ty),* })*) => {$($(let _: $ty = any::<$owner>().$field;)*)*};
}

macro_rules! implement {
    ($($ty:ty),*: $($bounds:tt)+) => {{
        fn check<T: Send + Sync + Debug + $($bounds)+>() {}
        $(check::<$ty>();)*
    }};
}

fn data() {
    fields! {
        Terminator { likely: Option<bool> }
        OpaqueData { touches: Option<Vec<HeapType>> }
        Profile { allocations: BTreeMap<Pos, u64>, targets: BTreeMap<Pos, BTreeMap<Callee, u64>> }
        Facts { bounds: Bounds, own: u64 }
        Known { ty: Option<Type>, bounds: Bounds }
        Counterexample { note: Option<&'static str> }
        Proof { terms: [String; 2], abbreviations: Vec<(String, String)> }
        ProofStep { guard: Option<String>, sides: [String; 2], ids: [Id; 2] }
        Choices { roots: Vec<Root>, ids: Vec<Id> }
        Root { class: usize, place: usize }
        Way { price: f64, ready: usize, traps: bool }
        SaturatedRegion { block: Option<Symbol>, pos: Pos, runs: f64, search: usize, operations: usize, was_cut: bool }
        RegionClass { ty: Option<String>, names: Vec<String> }
        RegionNode { operands: Vec<usize>, cost: Option<f64> }
        Survivor { function: &'static str, pos: Pos, weight: f64, escapes: Vec<String> }
    }
}

fn variants() {
    let _ = [Callee::TableEntry(any::<u64>())];
    let _ = [ProfileError::Version(any::<u32>()), ProfileError::Damaged("")];
    let _ = [Node::Private(any::<u32>()), Node::Access(any::<u32>())];
    let _ = [Unproved::NoExplanations, Unproved::NoSuchTerm(any::<Id>())];
    let _ = [Source::Const(any::<Const>(), Type::I64), Source::Op(any::<Op>(), Type::I64)];
    let _ = [Doubt::GaveUp, Doubt::NoProgram, Doubt::NotTried(String::new())];
    let _ = [region::Verdict::CausedSearch];
    let _ = [Predicate::Below, Predicate::AtMost, Predicate::BelowU, Predicate::AtMostU, Predicate::Subtype];
    let _ = [
        Operator::Length, Operator::MallocArray, Operator::LoadField, Operator::Nothing, Operator::Rest,
        Operator::RefI31, Operator::I31GetS, Operator::I31GetU, Operator::Externalize,
        Operator::Internalize, Operator::ArrayNew, Operator::ArrayFill, Operator::ArrayCopy,
        Operator::MemoryLoad, Operator::MemoryStore, Operator::Call(any::<Symbol>()),
    ];
    let _: Vec<usize> = match any() {
        WrongPicks::NoSuchWay { class, way, .. } => vec![class, way],
        WrongPicks::Cycle(class) => vec![class],
        WrongPicks::TooLate { root, place, ready, .. } => vec![root, place, ready],
        _ => Vec::new(),
    };
    if let ProfileError::Length { expected, found, .. } = any() {
        let _: [u64; 2] = [expected, found];
    }
    if let eggress::Error::Extractor { pos, .. } = any() {
        let _: Pos = pos;
    }
}

fn traits() {
    implement!(Bounds, Fingerprint: Copy + Eq + Hash);
    implement!(Bounds, Known, LocalSearch: Copy + Default);
    implement!(Callee: Copy + Ord);
    implement!(Known, Root, Source: Copy + PartialEq);
    implement!(Profile, SaturatedRegion, RegionClass, RegionNode: Clone + PartialEq);
    implement!(Proof, ProofStep: Clone + Eq + Display);
    implement!(ProfileError, Unproved, WrongPicks: Clone + Eq + Error);
    implement!(Choices, Way, Survivor: Clone);
    implement!(Trial: Sized);
    implement!(Node: FromOp);
    fn unwind_safe<T: std::panic::UnwindSafe + std::panic::RefUnwindSafe>() {}
    unwind_safe::<(region::Analysis, region::BlockGraph, eggress::rules::Checker)>();
}
