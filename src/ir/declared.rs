//! The names and effects of operators. Those of an opaque one are as its module declares them.

use super::body::Inst;
use super::effects::Effects;
use super::intrinsic::Intrinsic;
use super::module::Module;
use super::op::Op;

impl Op {
    /// Its name in `.eir`.
    pub fn name(self, module: &Module) -> &'static str {
        match self {
            Self::Opaque(opaque) => module.opaques[opaque].name.as_str(),
            _ => self.keyword(),
        }
    }

    /// What it is, if it is an opaque operator that its reader knows.
    #[inline]
    pub(crate) fn intrinsic(self, module: &Module) -> Option<Intrinsic> {
        if let Self::Opaque(opaque) = self { module.opaques[opaque].intrinsic } else { None }
    }

    /// Its name, if it is built in.
    pub(crate) fn keyword(self) -> &'static str {
        match self {
            Self::Prim(prim) => prim.name(),
            Self::Const => "const",
            Self::SameAs => "same_as",
            Self::Select => "select",
            Self::Malloc(_) => "malloc",
            Self::New(_) => "new",
            Self::GetField(_) => "getfield",
            Self::SetField(_) => "setfield",
            Self::MallocArray(_) => "malloc_array",
            Self::NewArray(_) => "new_array",
            Self::GetItem(_) => "getitem",
            Self::SetItem(_) => "setitem",
            Self::Length => "length",
            Self::Alloc(_) => "alloc",
            Self::PtrAdd => "ptradd",
            Self::Load(_) => "load",
            Self::Store(_) => "store",
            Self::Free => "free",
            Self::GetGlobal(_) => "getglobal",
            Self::SetGlobal(_) => "setglobal",
            Self::CastPointer(_) => "cast_pointer",
            Self::CheckedCast(_) => "checked_cast",
            Self::IsInstance(_) => "is_instance",
            Self::PtrEq => "ptr_eq",
            Self::IdentityHash => "identity_hash",
            Self::KeepAlive => "keepalive",
            Self::IncRef => "incref",
            Self::DecRef => "decref",
            Self::Call(_) => "call",
            Self::CallIndirect(_) => "call_indirect",
            Self::Print => "print",
            Self::Yield => "yield",
            Self::Resume => "resume",
            Self::ResumeThrow => "resume_throw",
            Self::Close => "close",
            Self::FailResume => "fail_resume",
            Self::Opaque(_) => "opaque",
        }
    }

    /// The most that it may do. A read or write is confined to [`Op::slot`] where there is one.
    #[inline]
    pub fn effects(self, module: &Module) -> Effects {
        match self {
            Self::Prim(prim) if prim.can_trap() => Effects::TRAPS,
            Self::CheckedCast(_) | Self::Length | Self::FailResume => Effects::TRAPS,
            Self::Prim(_)
            | Self::Const
            | Self::SameAs
            | Self::Select
            | Self::PtrAdd
            | Self::CastPointer(_)
            | Self::IsInstance(_)
            | Self::PtrEq => Effects::NONE,
            Self::Malloc(_) | Self::Alloc(_) => Effects::ALLOCATES,
            Self::New(_) | Self::NewArray(_) => Effects::ALLOCATES | Effects::ESCAPES,
            Self::MallocArray(_) => Effects::ALLOCATES | Effects::TRAPS,
            Self::GetField(_) | Self::GetItem(_) => Effects::READS | Effects::TRAPS,
            Self::Load(_) | Self::GetGlobal(_) => Effects::READS,
            Self::SetField(_) | Self::SetItem(_) => {
                Effects::WRITES | Effects::ESCAPES | Effects::TRAPS
            }
            Self::Store(_) | Self::SetGlobal(_) => Effects::WRITES | Effects::ESCAPES,
            Self::Free | Self::IdentityHash | Self::KeepAlive | Self::IncRef | Self::Print => {
                Effects::WRITES_WORLD
            }
            Self::DecRef => Effects::READS | Effects::WRITES_WORLD,
            Self::Call(_)
            | Self::CallIndirect(_)
            | Self::Yield
            | Self::Resume
            | Self::ResumeThrow
            | Self::Close => Effects::ALL,
            Self::Opaque(opaque) => module.opaques[opaque].effects,
        }
    }
}

impl Inst {
    /// What it may do where it stands.
    #[inline]
    pub fn effects(&self, module: &Module) -> Effects {
        let effects = self.op.effects(module);
        if self.safe { effects.without(Effects::TRAPS) } else { effects }
    }
}
