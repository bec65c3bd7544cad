//! The operations that stay in their frame: scalars, memory, casts and output.

use super::error::{Cause, Fault, Limit};
use super::heap::{Datum, Life, Object, ObjectData};
use super::machine::Machine;
use super::text;
use crate::ir::{Const, Field, HeapType, Op, Slot, Trap, Type, Value};

/// The result of an operation that has none.
const NOTHING: Datum = Datum::UNDEF;

impl Machine<'_, '_> {
    /// Runs `op`, which has at most one result and passes control to no other code.
    #[inline]
    pub(super) fn compute(&mut self, op: Op, args: &[Value]) -> Result<Datum, Cause> {
        match op {
            Op::Const | Op::CastPointer(_) => self.read(args[0]),
            Op::SameAs => {
                self.counts.copies += 1;
                self.read(args[0])
            }
            Op::Prim(_) | Op::Select | Op::PtrAdd | Op::PtrEq | Op::IsInstance(_) => {
                self.pure_operation(op, args).or_else(|cause| self.spread_undef(op, args, cause))
            }
            Op::CheckedCast(ty) => match self.defined(args[0])? {
                reference if self.is_instance(reference, ty) => Ok(reference),
                _ => Err(Trap::FailedCast.into()),
            },
            Op::IdentityHash => {
                let object = self.defined(args[0])?.object();
                Ok(Const::I64(object.map_or(0, |o| self.heap.identity_hash(o))).into())
            }
            _ if op.is_load() => self.load(op, args),
            _ if op.is_store() => self.store(op, args).map(|()| NOTHING),
            _ if op.is_allocation() => self.allocation(op, args),
            _ => self.statement(op, args).map(|()| NOTHING),
        }
    }

    /// An operator that cannot trap passes an undefined operand on, so it may run ahead of the
    /// test that guards it, wherever the operand came from.
    #[cold]
    fn spread_undef(&self, op: Op, args: &[Value], cause: Cause) -> Result<Datum, Cause> {
        let defined = |&arg: &Value| self.scalar(arg).ok().filter(|&it| it != Const::Undef);
        let known: Vec<Option<Const>> = args.iter().map(defined).collect();
        let may_trap = matches!(op, Op::Prim(prim) if prim.can_trap_on(&known));
        match cause {
            Cause::Fault(Fault::Undefined) if !may_trap && !self.module.target.strict_undef => {
                Ok(Datum::UNDEF)
            }
            _ => Err(cause),
        }
    }

    fn pure_operation(&self, op: Op, args: &[Value]) -> Result<Datum, Cause> {
        Ok(match op {
            Op::Prim(prim) => {
                let operands = [self.scalar(args[0])?, self.scalar(args[args.len() - 1])?];
                prim.eval(&operands[..args.len()])?.into()
            }
            Op::Select => {
                let (yes, no) = (self.read(args[1])?, self.read(args[2])?);
                if self.truth(args[0])? { yes } else { no }
            }
            Op::PtrAdd => {
                let (cells, offset) = self.pointer(args[0])?;
                Datum::Ptr(cells, offset.wrapping_add(self.int(args[1])?))
            }
            Op::IsInstance(ty) => Const::Bool(self.is_instance(self.defined(args[0])?, ty)).into(),
            _ => Const::Bool(self.defined(args[0])? == self.defined(args[1])?).into(),
        })
    }

    fn load(&mut self, op: Op, args: &[Value]) -> Result<Datum, Cause> {
        self.counts.loads += 1;
        Ok(match op {
            Op::GetField(field) => self.heap.field(self.object(args[0])?, field)?,
            Op::GetGlobal(global) => self.heap.global(global),
            Op::GetItem(ty) => {
                let (array, index) = self.item(ty, args)?;
                self.heap.data(array).get(index)
            }
            Op::Length => {
                let array = self.object(args[0])?;
                let data = self.heap.instance(array, self.heap.type_of(array))?;
                self.module.types.element(data.ty).ok_or(Fault::WrongCast)?;
                let length = Const::int(self.module.target.index_type, data.length as i64);
                length.map_or(Datum::UNDEF, Datum::from)
            }
            _ => {
                let (cells, index) = self.cell(args[0])?;
                match self.heap.data(cells).get(index) {
                    Datum::Unassigned => return Err(Fault::UnwrittenCell.into()),
                    datum => datum,
                }
            }
        })
    }

    fn store(&mut self, op: Op, args: &[Value]) -> Result<(), Cause> {
        self.counts.stores += 1;
        let value = self.read(args[args.len() - 1])?;
        let (object, index) = match op {
            Op::SetField(field) => {
                return Ok(self.heap.set_field(self.object(args[0])?, field, value)?);
            }
            Op::SetGlobal(global) => {
                self.heap.globals[global] = value;
                return Ok(());
            }
            Op::SetItem(ty) => self.item(ty, args)?,
            _ => self.cell(args[0])?,
        };
        let storage = self.module.storage(Slot::Item(self.heap.type_of(object)));
        self.heap.store(object, index, storage, value)?;
        Ok(self.make_room()?)
    }

    fn allocation(&mut self, op: Op, args: &[Value]) -> Result<Datum, Cause> {
        self.make_room()?;
        let types = &self.module.types;
        let element = |ty: HeapType| self.module.storage(Slot::Item(ty));
        let data = match op {
            Op::Malloc(ty) => {
                let zero = |&field: &Field| Const::zero(types[field].storage.ty).into();
                ObjectData::new(ty, types.fields(ty).iter().map(zero).collect())
            }
            Op::New(ty) => {
                let fields = self.read_all(args)?.into_iter().zip(types.fields(ty));
                let stored = fields.map(|(value, &field)| value.stored_as(types[field].storage));
                ObjectData::new(ty, stored.collect())
            }
            Op::MallocArray(ty) => {
                let length = self.int(args[0])?.try_into().or(Err(Trap::NegativeLength))?;
                ObjectData::filled(ty, length, Const::zero(element(ty).ty).into())
            }
            Op::NewArray(ty) => {
                let elements = self.read_all(args)?;
                ObjectData::new(ty, elements.iter().map(|e| e.stored_as(element(ty))).collect())
            }
            Op::Alloc(ty) => {
                let count = self.int(args[0])?;
                if count <= 0 {
                    return Err(Fault::EmptyAlloc(count).into());
                }
                let mut cells = ObjectData::filled(ty, count as u64, Datum::Unassigned);
                cells.life = Life::Unmanaged;
                return Ok(Datum::Ptr(self.allocate(cells), 0));
            }
            _ => unreachable!("{op:?} is no allocation"),
        };
        Ok(Datum::Ref(self.allocate(data)))
    }

    /// Runs an operation that has no result and is no store.
    fn statement(&mut self, op: Op, args: &[Value]) -> Result<(), Cause> {
        match op {
            Op::Free => match self.pointer(args[0])? {
                (cells, _) if self.heap.data(cells).life == Life::Ended => {
                    return Err(Fault::DoubleFree.into());
                }
                (cells, 0) => drop(self.heap.end(cells)),
                _ => return Err(Fault::InteriorFree.into()),
            },
            Op::KeepAlive => drop(self.read(args[0])?),
            Op::IncRef => self.heap.retain(self.defined(args[0])?)?,
            Op::DecRef => self.heap.release(self.defined(args[0])?)?,
            Op::Print => self.print(args)?,
            Op::FailResume if self.truth(args[0])? => return Err(Trap::GeneratorRunning.into()),
            Op::FailResume => return Err(Trap::GeneratorFinished.into()),
            _ => unreachable!("{op:?} passes control"),
        }
        Ok(())
    }

    fn print(&mut self, args: &[Value]) -> Result<(), Cause> {
        let shown = args.iter().map(|&arg| Ok(text::show(self.defined(arg)?)));
        let line = shown.collect::<Result<Vec<String>, Cause>>()?.join(" ") + "\n";
        match &mut self.settings.output {
            Some(writer) => writer.write_all(line.as_bytes()).map_err(|e| Cause::Output(e.kind())),
            None if self.captured.len() > self.settings.memory => Err(Limit::Memory.into()),
            None => {
                self.captured.push_str(&line);
                Ok(())
            }
        }
    }

    /// May collect garbage, so every reference in use must be in a variable.
    #[inline]
    pub(super) fn make_room(&mut self) -> Result<(), Limit> {
        self.heap.make_room(&self.stack, self.settings.memory)
    }

    pub(super) fn allocate(&mut self, mut data: ObjectData) -> Object {
        self.count_allocation();
        data.site = self.site();
        self.heap.add(data)
    }

    pub(super) fn is_instance(&self, datum: Datum, ty: Type) -> bool {
        let exact = match datum {
            Datum::NULL => return matches!(ty, Type::Ref(_)),
            _ if matches!(ty, Type::Opaque(_)) => return true,
            Datum::Const(constant) => self.module.type_of(constant),
            Datum::Ref(object) => Some(Type::NonNull(self.heap.type_of(object))),
            Datum::Ptr(cells, _) => Some(Type::Ptr(self.heap.type_of(cells))),
            Datum::Unassigned => None,
        };
        exact.is_some_and(|exact| self.module.types.is_subtype(exact, ty))
    }

    #[inline]
    pub(super) fn defined(&self, value: Value) -> Result<Datum, Cause> {
        match self.read(value)? {
            Datum::Const(Const::Undef) => Err(Fault::Undefined.into()),
            datum => Ok(datum),
        }
    }

    #[inline]
    fn scalar(&self, value: Value) -> Result<Const, Cause> {
        match self.read(value)? {
            Datum::Const(constant) => Ok(constant),
            _ => Err(Fault::Undefined.into()),
        }
    }

    #[inline]
    pub(super) fn int(&self, value: Value) -> Result<i64, Cause> {
        Ok(self.scalar(value)?.as_int().ok_or(Fault::Undefined)?)
    }

    #[inline]
    pub(super) fn truth(&self, value: Value) -> Result<bool, Cause> {
        match self.scalar(value)? {
            Const::Bool(truth) => Ok(truth),
            _ => Err(Fault::Undefined.into()),
        }
    }

    /// Only a wrong cast can put null in a variable whose type rules it out.
    #[inline]
    pub(super) fn non_null(&self, value: Value) -> Result<Datum, Cause> {
        let datum = self.defined(value)?;
        if !matches!(datum, Datum::Const(Const::Null)) {
            return Ok(datum);
        }
        match self.frames.last().map(|frame| frame.body.ty(value)) {
            Some(Type::NonNull(_)) => Err(Fault::WrongCast.into()),
            _ => Err(Trap::Null.into()),
        }
    }

    #[inline]
    pub(super) fn object(&self, value: Value) -> Result<Object, Cause> {
        Ok(self.non_null(value)?.object().ok_or(Fault::WrongCast)?)
    }

    /// The array and the checked index that `args` start with.
    fn item(&self, ty: HeapType, args: &[Value]) -> Result<(Object, u64), Cause> {
        let array = self.object(args[0])?;
        let length = self.heap.instance(array, ty)?.length;
        let index = self.int(args[1])?.try_into().ok().filter(|&index| index < length);
        Ok((array, index.ok_or(Trap::OutOfBounds)?))
    }

    #[inline]
    fn pointer(&self, value: Value) -> Result<(Object, i64), Cause> {
        match self.read(value)? {
            Datum::Ptr(cells, offset) => Ok((cells, offset)),
            _ => Err(Fault::Undefined.into()),
        }
    }

    /// The cells and the checked index that `pointer` names.
    #[inline]
    fn cell(&self, pointer: Value) -> Result<(Object, u64), Cause> {
        let (cells, offset) = self.pointer(pointer)?;
        let data = self.heap.data(cells);
        if data.life == Life::Ended {
            return Err(Fault::UseAfterFree.into());
        }
        let index = offset.try_into().ok().filter(|&index| index < data.length);
        Ok((cells, index.ok_or(Fault::WildPointer(offset))?))
    }
}
