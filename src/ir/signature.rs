//! The operand and result types of every operator, for readers, the builder and the verifier.

use smallvec::{SmallVec, smallvec};

use super::entities::{Func, HeapType};
use super::module::Module;
use super::op::Op;
use super::show::counted;
use super::type_table::{HeapKind, Types};
use super::types::{Signature, Type, TypeSet};

type TypeList = SmallVec<[Type; 3]>;

/// What one use of an operator takes and gives. Operands may be of subtypes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OpTypes {
    /// The type that each operand must have.
    pub operands: SmallVec<[Type; 3]>,
    /// The type of each result.
    pub results: SmallVec<[Type; 3]>,
}

/// Why an operator cannot be used as it is.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct TypeError(pub(super) String);

impl Op {
    /// Its types inside `within`, on operands of types `args`.
    ///
    /// Only operators that work at several types look at `args`, so a reader can pass a guess for
    /// a literal and take the literal's real type from the answer.
    pub fn types(self, module: &Module, within: Func, args: &[Type]) -> Result<OpTypes, TypeError> {
        let cx = Use { op: self, module, args };
        let types = &module.types;
        let index = module.target.index_type;
        let (operands, results) = match self {
            Self::Prim(prim) => {
                let scheme = prim.scheme();
                let ty = cx.first_in(scheme.domain)?;
                (smallvec![ty; scheme.arity], smallvec![scheme.result.at(ty)])
            }
            Self::Const | Self::SameAs => (smallvec![cx.arg(0)?], smallvec![cx.arg(0)?]),
            Self::Select => {
                let ty = types.join(cx.arg(1)?, cx.arg(2)?).unwrap_or(cx.arg(1)?);
                (smallvec![Type::Bool, ty, ty], smallvec![ty])
            }
            Self::Malloc(ty) => (smallvec![], smallvec![cx.new_struct(ty)?]),
            Self::New(ty) => {
                let fields = types.fields(ty).iter().map(|&field| types[field].storage.ty);
                (fields.collect(), smallvec![cx.new_struct(ty)?])
            }
            Self::GetField(field) => {
                (smallvec![Type::Ref(types[field].owner)], smallvec![types[field].storage.ty])
            }
            Self::SetField(field) => {
                (smallvec![Type::Ref(types[field].owner), types[field].storage.ty], smallvec![])
            }
            Self::MallocArray(ty) => {
                cx.element(ty)?;
                (smallvec![index], smallvec![Type::NonNull(ty)])
            }
            Self::NewArray(ty) => {
                (smallvec![cx.element(ty)?; args.len()], smallvec![Type::NonNull(ty)])
            }
            Self::GetItem(ty) => (smallvec![Type::Ref(ty), index], smallvec![cx.element(ty)?]),
            Self::SetItem(ty) => (smallvec![Type::Ref(ty), index, cx.element(ty)?], smallvec![]),
            Self::Length => (smallvec![cx.array()?], smallvec![index]),
            Self::Alloc(ty) => {
                cx.element(ty)?;
                (smallvec![Type::I64], smallvec![Type::Ptr(ty)])
            }
            Self::PtrAdd => {
                let pointer = cx.first_in(TypeSet::PTR)?;
                (smallvec![pointer, Type::I64], smallvec![pointer])
            }
            Self::Load(ty) => (smallvec![Type::Ptr(ty)], smallvec![cx.element(ty)?]),
            Self::Store(ty) => (smallvec![Type::Ptr(ty), cx.element(ty)?], smallvec![]),
            Self::Free => (smallvec![cx.first_in(TypeSet::PTR)?], smallvec![]),
            Self::GetGlobal(global) => (smallvec![], smallvec![module.globals[global].ty]),
            Self::SetGlobal(global) => (smallvec![module.globals[global].ty], smallvec![]),
            Self::CastPointer(to) | Self::CheckedCast(to) => {
                (smallvec![cx.castable(to)?], smallvec![to])
            }
            Self::IsInstance(to) => (smallvec![cx.castable(to)?], smallvec![Type::Bool]),
            Self::PtrEq => {
                let first = cx.first_in(TypeSet::REF)?;
                let both = types.join(first, cx.arg(1)?).unwrap_or(first);
                (smallvec![both, both], smallvec![Type::Bool])
            }
            Self::IdentityHash => (smallvec![cx.first_in(TypeSet::REF)?], smallvec![Type::I64]),
            Self::KeepAlive => (smallvec![cx.arg(0)?], smallvec![]),
            Self::IncRef | Self::DecRef => (smallvec![cx.counted(0)?], smallvec![]),
            Self::Call(func) => split(module.signature(func)),
            Self::CallIndirect(ty) => {
                let signature =
                    types.signature(ty).ok_or_else(|| cx.needs("a function type", ty))?;
                let (mut operands, results) = split(signature);
                operands.push(Type::Ref(module.callee_type(ty)));
                (operands, results)
            }
            Self::Print => (args.into(), smallvec![]),
            Self::Yield => {
                let outside = || TypeError("`yield` outside a generator".to_owned());
                let (yields, receives) = module.generator_types(within).ok_or_else(outside)?;
                let held = (1..args.len()).map(|at| cx.counted(at));
                let operands = std::iter::once(Ok(yields)).chain(held);
                (operands.collect::<Result<TypeList, TypeError>>()?, receives.into_iter().collect())
            }
            Self::FailResume => (smallvec![Type::Bool], smallvec![]),
            Self::Resume | Self::ResumeThrow | Self::Close => {
                let ty = cx.referent()?;
                split(&types.resumption(self, ty).ok_or_else(|| cx.needs("a generator", ty))?)
            }
            Self::Opaque(opaque) => split(&module.opaques[opaque].signature),
        };
        Ok(OpTypes { operands, results })
    }

    /// Like [`Op::types`], and also checks the number and types of the operands.
    pub fn check(self, module: &Module, within: Func, args: &[Type]) -> Result<OpTypes, TypeError> {
        let found = self.types(module, within, args)?;
        let subject = || match self {
            Self::Call(func) => format!("`@{}`", module.funcs[func].name),
            _ => format!("`{}`", self.name(module)),
        };
        module.types.check_list(subject, args, &found.operands)?;
        Ok(found)
    }
}

impl Types {
    /// What `op`, one of [`Op::ON_GENERATORS`], takes and gives, if `ty` is a generator or a frame.
    pub(crate) fn resumption(&self, op: Op, ty: HeapType) -> Option<Signature> {
        let generator = self.generator_of(ty)?;
        let HeapKind::Generator { yields, receives } = self[generator].kind else { return None };
        let (sent, results) = match op {
            Op::Resume => (receives, vec![Type::Bool, yields]),
            Op::ResumeThrow => (Some(Type::any()), vec![Type::Bool, yields]),
            _ => (None, Vec::new()),
        };
        Some(Signature::new([&[Type::Ref(generator)], sent.as_slice()].concat(), results))
    }

    /// Checks that `given` can be passed where `subject` expects `wanted`.
    pub(crate) fn check_list(
        &self,
        subject: impl FnOnce() -> String,
        given: &[Type],
        wanted: &[Type],
    ) -> Result<(), TypeError> {
        if given.len() != wanted.len() {
            let (wanted, given) = (counted(wanted.len(), "operand"), given.len());
            return Err(TypeError(format!("{} takes {wanted}, not {given}", subject())));
        }
        let Some(at) = (0..given.len()).find(|&at| !self.is_subtype(given[at], wanted[at])) else {
            return Ok(());
        };
        let (wanted, given) = (self.show(wanted[at]), self.show(given[at]));
        let operand = format!("operand {} of {}", at + 1, subject());
        Err(TypeError(format!("{operand} must be `{wanted}`, not `{given}`")))
    }
}

fn split(signature: &Signature) -> (TypeList, TypeList) {
    (TypeList::from_slice(&signature.params), TypeList::from_slice(&signature.results))
}

/// One use of an operator.
struct Use<'a> {
    op: Op,
    module: &'a Module,
    args: &'a [Type],
}

impl Use<'_> {
    fn error(&self, what: String) -> TypeError {
        TypeError(format!("`{}` {what}", self.op.name(self.module)))
    }

    fn needs(&self, what: &str, found: HeapType) -> TypeError {
        self.error(format!("needs {what}, not `{}`", self.module.types.show(Type::Ref(found))))
    }

    fn arg(&self, index: usize) -> Result<Type, TypeError> {
        self.args.get(index).copied().ok_or_else(|| self.error("has too few operands".to_owned()))
    }

    fn first_in(&self, domain: TypeSet) -> Result<Type, TypeError> {
        let ty = self.arg(0)?;
        if domain.contains(ty) {
            return Ok(ty);
        }
        Err(self.error(format!("does not work on `{}`", self.module.types.show(ty))))
    }

    fn referent(&self) -> Result<HeapType, TypeError> {
        Ok(self.first_in(TypeSet::REF)?.referent().unwrap_or(Types::any()))
    }

    fn new_struct(&self, ty: HeapType) -> Result<Type, TypeError> {
        match self.module.types[ty].kind {
            HeapKind::Struct(_) => Ok(Type::NonNull(ty)),
            _ => Err(self.needs("a struct", ty)),
        }
    }

    fn element(&self, ty: HeapType) -> Result<Type, TypeError> {
        let element = self.module.types.element(ty);
        element.map(|element| element.ty).ok_or_else(|| self.needs("an array", ty))
    }

    /// An abstract type below the root may stand for "some array".
    fn array(&self) -> Result<Type, TypeError> {
        let ty = self.referent()?;
        match self.module.types[ty].kind {
            HeapKind::Array(_) | HeapKind::Bottom(_) => Ok(Type::Ref(ty)),
            HeapKind::Abstract if ty != Types::any() => Ok(Type::Ref(ty)),
            _ => Err(self.needs("an array", ty)),
        }
    }

    /// Any reference under the same root as `to` can be cast to it.
    fn castable(&self, to: Type) -> Result<Type, TypeError> {
        let types = &self.module.types;
        let root = |heap: HeapType| match types[heap].kind {
            HeapKind::Bottom(root) => Some(root),
            _ => types.ancestors(heap).last(),
        };
        let root = to.referent().and_then(root);
        root.map(Type::Ref).ok_or_else(|| self.error(format!("cannot give `{}`", types.show(to))))
    }

    fn counted(&self, index: usize) -> Result<Type, TypeError> {
        let (ty, types) = (self.arg(index)?, &self.module.types);
        if types.is_counted(ty) {
            return Ok(ty.nullable());
        }
        Err(self.error(format!("needs a counted object, not `{}`", types.show(ty))))
    }
}
