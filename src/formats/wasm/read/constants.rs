//! Constant expressions: what the globals hold, so that loads from method tables fold.
//!
//! An object becomes a prebuilt one only if code can always find it again, from an immutable
//! global through immutable fields. Everything else is left unknown.

use cranelift_entity::{EntityRef, PrimaryMap};
use wasmparser::{ConstExpr, Operator, Result};

use crate::formats::wasm::origin::ObjectPath;
use crate::formats::wasm::scalars;
use crate::formats::wasm::types::TypeMap;
use crate::ir::{Const, Func, Global, HeapType, Module, Prebuilt, PrebuiltData, Storage};

/// An array that is given by its length is spelled out only up to this one.
const LONGEST_FILLED: i32 = 256;

/// A value of the expression being evaluated.
#[derive(Clone, Copy)]
enum Evaluated {
    Known(Const),
    /// An index into the objects that the expression has made.
    Made(usize),
}

const UNKNOWN: Evaluated = Evaluated::Known(Const::Undef);

/// The constant that `operator` pushes, if it is a number.
pub(super) fn number(operator: &Operator<'_>) -> Option<Const> {
    match *operator {
        Operator::I32Const { value } => Some(Const::I32(value)),
        Operator::I64Const { value } => Some(Const::I64(value)),
        Operator::F32Const { value } => Some(Const::F32(value.bits())),
        Operator::F64Const { value } => Some(Const::F64(value.bits())),
        _ => None,
    }
}

/// Adds the functions that `expression` names to `roots`.
pub(super) fn mentioned(expression: &ConstExpr<'_>, roots: &mut Vec<Func>) -> Result<()> {
    for operator in expression.get_operators_reader() {
        if let Operator::RefFunc { function_index } = operator? {
            roots.push(Func::from_u32(function_index));
        }
    }
    Ok(())
}

pub(super) struct Evaluator<'a> {
    pub module: &'a mut Module,
    pub types: &'a TypeMap,
    pub paths: &'a mut PrimaryMap<Prebuilt, ObjectPath>,
    /// How many functions are imported. Their real types may be narrower than declared, so they
    /// are no constants.
    pub imports: usize,
}

impl Evaluator<'_> {
    /// Gives the immutable `global` the value of `expression`, where that is known.
    pub(super) fn initialize(&mut self, global: Global, expression: &ConstExpr<'_>) -> Result<()> {
        let mut made = Vec::new();
        let mut stack = Vec::new();
        for operator in expression.get_operators_reader() {
            let evaluated = match operator? {
                Operator::End => break,
                operator => self.step(&operator, &mut stack, &mut made),
            };
            stack.push(evaluated);
        }
        let value = match stack.pop().unwrap_or(UNKNOWN) {
            Evaluated::Known(constant) => constant,
            Evaluated::Made(root) => self.build(global, root, &made),
        };
        self.module.globals[global].initial =
            if value == Const::Undef { None } else { Some(value) };
        Ok(())
    }

    fn step(
        &self,
        operator: &Operator<'_>,
        stack: &mut Vec<Evaluated>,
        made: &mut Vec<(HeapType, Vec<Evaluated>)>,
    ) -> Evaluated {
        let types = &self.module.types;
        let mut take = |count: usize| -> Vec<Evaluated> { stack.split_off(stack.len() - count) };
        let zero = |storage: Storage| Evaluated::Known(Const::zero(storage.ty));
        let filled = |value: Evaluated, length: Evaluated| match (value, length) {
            (_, Evaluated::Known(Const::I32(length @ 0..=LONGEST_FILLED))) => {
                let value = if matches!(value, Evaluated::Made(_)) { UNKNOWN } else { value };
                Some(vec![value; length as usize])
            }
            _ => None,
        };
        let (index, contents) = match *operator {
            Operator::StructNew { struct_type_index: index } => {
                (index, Some(take(types.fields(self.types.at(index)).len())))
            }
            Operator::StructNewDefault { struct_type_index: index } => {
                let fields = types.fields(self.types.at(index)).iter();
                (index, Some(fields.map(|&field| zero(types[field].storage)).collect()))
            }
            Operator::ArrayNewFixed { array_type_index, array_size } => {
                (array_type_index, Some(take(array_size as usize)))
            }
            Operator::ArrayNew { array_type_index } => {
                let operands = take(2);
                (array_type_index, filled(operands[0], operands[1]))
            }
            Operator::ArrayNewDefault { array_type_index: index } => {
                let value = types.element(self.types.at(index)).map_or(UNKNOWN, zero);
                (index, filled(value, take(1)[0]))
            }
            Operator::RefNull { .. } => return Evaluated::Known(Const::Null),
            Operator::RefFunc { function_index } if function_index as usize >= self.imports => {
                return Evaluated::Known(Const::Func(Func::from_u32(function_index)));
            }
            Operator::GlobalGet { global_index } => {
                let global = Global::from_u32(global_index);
                return self.module.globals[global].initial.map_or(UNKNOWN, Evaluated::Known);
            }
            Operator::RefI31 | Operator::AnyConvertExtern | Operator::ExternConvertAny => {
                take(1);
                return UNKNOWN;
            }
            _ => {
                let Some((prim, _)) = scalars::prim(operator) else {
                    return number(operator).map_or(UNKNOWN, Evaluated::Known);
                };
                return match take(2)[..] {
                    [Evaluated::Known(a), Evaluated::Known(b)] => {
                        prim.eval(&[a, b]).map_or(UNKNOWN, Evaluated::Known)
                    }
                    _ => UNKNOWN,
                };
            }
        };
        contents.map_or(UNKNOWN, |contents| {
            made.push((self.types.at(index), contents));
            Evaluated::Made(made.len() - 1)
        })
    }

    /// Makes prebuilt objects of `root` and of what it holds for good.
    fn build(&mut self, global: Global, root: usize, made: &[(HeapType, Vec<Evaluated>)]) -> Const {
        let first = self.paths.len();
        let mut queue = vec![root];
        self.paths.push(ObjectPath::Global(global));
        while let Some(&next) = queue.get(self.module.prebuilt.len() - first) {
            let object = self.module.prebuilt.next_key();
            let (ty, terms) = &made[next];
            let types = &self.module.types;
            let content = |(at, &evaluated): (usize, &Evaluated)| -> Const {
                let (storage, path) = match types.element(*ty) {
                    Some(element) => (element, ObjectPath::Item(object, *ty, at as u32)),
                    None => {
                        let field = types.fields(*ty)[at];
                        (types[field].storage, ObjectPath::Field(object, field))
                    }
                };
                match (evaluated, storage.packing) {
                    _ if storage.mutable => Const::Undef,
                    (Evaluated::Known(Const::I32(value)), Some(packing)) => {
                        Const::I32(packing.narrow(value.into()) as i32)
                    }
                    (Evaluated::Known(constant), _) => constant,
                    (Evaluated::Made(inner), _) => {
                        queue.push(inner);
                        Const::Object(self.paths.push(path))
                    }
                }
            };
            let contents: Vec<Const> = terms.iter().enumerate().map(content).collect();
            let name = format!("k{}", object.index());
            self.module.prebuilt.push(PrebuiltData::new(name, *ty, contents));
        }
        Const::Object(Prebuilt::new(first))
    }
}
