//! Checks the instructions of one function and puts them into its blocks.
//!
//! A name stands for one variable per type. `set` and `get` are copies to and from a shadow
//! variable. A `phi` is a copy of a block parameter.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::blocks::Skeleton;
use super::phis::{Phi, pass_inputs};
use super::variables::{Declarations, Reaching, Typed};
use crate::diagnostic::{Diagnostic, are_too_many};
use crate::formats::bril::operators::{scalar_named, unknown};
use crate::formats::bril::syntax::{Function, Instr, Name, Ty};
use crate::ir::check::counted;
use crate::ir::{Block, Body, Const, Func, Inst, Op, Symbol, Type, Types, Value, Values};

/// The functions of a program by name, and how each is declared.
pub(super) type Callees<'a> = FxHashMap<Symbol, (Func, &'a Function)>;

type Checked<T> = Result<T, Diagnostic>;

const INT: Ty = Ty::of(Type::I64);

/// The code of `function`. It is incomplete if any `faults` were added.
pub(super) fn body(
    function: &Function,
    callees: &Callees<'_>,
    types: &mut Types,
    faults: &mut Vec<Diagnostic>,
) -> Body {
    let Skeleton { body, code, under } = Skeleton::of(function, faults);
    let mut declarations = Declarations::default();
    let code = declare(function, &code, callees, &mut declarations);

    let mut reader = Reader {
        function,
        callees,
        types,
        reaching: Reaching::compute(&body, &function.params, &code, &declarations),
        declarations,
        block: body.entry(),
        body,
        variables: FxHashMap::default(),
        shadows: FxHashMap::default(),
        phis: SecondaryMap::new(),
    };
    let mut params = FxHashSet::default();
    for &(name, ty) in &function.params {
        let param = reader.assign(name, ty);
        if !params.insert(name.text) {
            faults.push(Diagnostic::new(name.pos, format!("two parameters are called `{name}`")));
        }
        reader.body.params.push(param);
    }
    for (block, instrs) in &code {
        reader.block = *block;
        for &(instr, ty) in instrs {
            if are_too_many(faults) {
                return reader.body;
            }
            faults.extend(reader.instr(instr, ty).err());
        }
    }
    pass_inputs(&mut reader.body, &reader.phis, &under);
    reader.body
}

/// Collects the `declarations`, and pairs each instruction with the type that it assigns.
fn declare<'a>(
    function: &Function,
    code: &SecondaryMap<Block, Vec<&'a Instr>>,
    callees: &Callees<'_>,
    declarations: &mut Declarations,
) -> Vec<(Block, Vec<Typed<'a>>)> {
    let annotated = code.values().flatten().filter_map(|instr| instr.dest.zip(instr.ty));
    for (name, ty) in annotated.chain(function.params.iter().copied()) {
        declarations.add(name.text, ty);
    }
    let mut typed = |&instr: &&'a Instr| -> Typed<'a> {
        let ty = instr.ty.or_else(|| infer(instr, callees, declarations));
        if let Some((dest, ty)) = instr.dest.zip(ty) {
            declarations.add(dest.text, ty);
        }
        (instr, ty)
    };
    code.iter().map(|(block, instrs)| (block, instrs.iter().map(&mut typed).collect())).collect()
}

/// The type that `instr` gives, for when none is written. It is checked like a written one.
fn infer(instr: &Instr, callees: &Callees<'_>, declarations: &Declarations) -> Option<Ty> {
    let dest = instr.dest?;
    let latest = |name: &Name| declarations.of(name.text).last().copied();
    match instr.op.text.as_str() {
        "const" => instr.value?.scalar_type().map(Ty::of),
        "id" | "ptradd" | "phi" => instr.args.iter().find_map(latest),
        "load" => latest(instr.args.first()?)?.pointee(),
        "call" => callees.get(&instr.funcs.first()?.text)?.1.result,
        name => match scalar_named(name) {
            Some((prim, ty)) => Some(Ty::of(prim.scheme().result.at(ty))),
            None => latest(&dest),
        },
    }
}

struct Reader<'a> {
    function: &'a Function,
    callees: &'a Callees<'a>,
    types: &'a mut Types,
    declarations: Declarations,
    reaching: Reaching,
    body: Body,
    block: Block,
    variables: FxHashMap<(Symbol, Ty), Value>,
    shadows: FxHashMap<(Symbol, Ty), Value>,
    phis: SecondaryMap<Block, Vec<Phi>>,
}

impl Reader<'_> {
    fn variable(&mut self, name: Name, ty: Ty) -> Value {
        let made = || self.body.add_value(ty.to_ir(self.types), Some(name.text));
        *self.variables.entry((name.text, ty)).or_insert_with(made)
    }

    fn shadow(&mut self, name: Name, ty: Ty) -> Value {
        let made = || self.body.add_value(ty.to_ir(self.types), Some(name.text));
        *self.shadows.entry((name.text, ty)).or_insert_with(made)
    }

    fn assign(&mut self, name: Name, ty: Ty) -> Value {
        if self.declarations.of(name.text).len() > 1 {
            self.reaching.assign(self.block, name.text, ty);
        }
        self.variable(name, ty)
    }

    /// The variable that `name` stands for here, which must be a `wanted` if that is given.
    fn read(&mut self, name: Name, wanted: Option<Ty>) -> Checked<(Value, Ty)> {
        let declared = self.declarations.of(name.text);
        let reaching = self.reaching.at(self.block, name.text);
        let fault = |message: String| Err(Diagnostic::new(name.pos, message));
        let ty = match (reaching.unwrap_or(declared), wanted) {
            ([], _) => return Err(self.declarations.undefined(name)),
            (possible, Some(wanted)) if possible.contains(&wanted) => wanted,
            ([found, ..], Some(wanted)) => {
                return fault(format!("expected `{wanted}`, but `{name}` is `{found}`"));
            }
            ([one, other, ..], None) if reaching.is_some() => {
                return fault(format!(
                    "`{name}` is `{one}` on one path to here and `{other}` on another"
                ));
            }
            ([found, ..], None) => *found,
        };
        Ok((self.variable(name, ty), ty))
    }

    fn operands(&mut self, instr: &Instr, wanted: impl IntoIterator<Item = Ty>) -> Checked<Values> {
        let wanted = wanted.into_iter().map(Some).chain(std::iter::repeat(None));
        instr.args.iter().zip(wanted).map(|(&name, ty)| Ok(self.read(name, ty)?.0)).collect()
    }

    /// The type of the pointer that is the first operand of `instr`, and what it points at.
    fn pointer(&mut self, instr: &Instr) -> Checked<(Ty, Ty)> {
        let name = instr.args[0];
        let (_, ty) = self.read(name, None)?;
        let fault =
            || Diagnostic::new(name.pos, format!("expected a pointer, but `{name}` is `{ty}`"));
        Ok((ty, ty.pointee().ok_or_else(fault)?))
    }

    fn instr(&mut self, instr: &Instr, declared: Option<Ty>) -> Checked<()> {
        let operation = self.operation(instr, declared);
        // Even a faulty instruction assigns, so that it causes no further faults.
        let dest = instr.dest.zip(declared).map(|(name, ty)| self.assign(name, ty));
        let operation = operation?;
        let (op, gives) = (instr.op, operation.as_ref().and_then(|it| it.2));
        let subject = || instr.funcs.first().map_or(format!("`{op}`"), |f| format!("`@{f}`"));
        let fault = |message: String| Err(Diagnostic::new(instr.pos(), message));
        match (instr.dest, declared, gives) {
            (Some(name), _, None) => {
                fault(format!("{} gives nothing to put in `{name}`", subject()))
            }
            (None, _, Some(_)) => fault(format!("{} needs a destination", subject())),
            (Some(name), None, _) => fault(format!("`{name}` needs a type")),
            (Some(name), Some(ty), Some(gives)) if ty != gives => {
                fault(format!("{} gives `{gives}`, but `{name}` is declared `{ty}`", subject()))
            }
            _ => {
                if let Some((op, args, _)) = operation {
                    self.push(op, &args, dest.as_slice(), instr);
                }
                Ok(())
            }
        }
    }

    fn push(&mut self, op: Op, args: &[Value], results: &[Value], instr: &Instr) {
        self.body.blocks[self.block].insts.push(Inst::new(op, args, results, instr.pos()));
    }

    /// What `instr` computes. Terminators and `set` are put in place here, and give `None`.
    fn operation(&mut self, instr: &Instr, declared: Option<Ty>) -> Checked<Option<Operation>> {
        let name = instr.op.text.as_str();
        let fault = |message: String| Diagnostic::new(instr.pos(), message);
        let untyped = || fault(format!("`{name}` needs a destination with a type"));
        let cells = |pointer: Ty, types: &mut Types| match pointer.to_ir(types) {
            Type::Ptr(cells) => Ok(cells),
            _ => Err(fault(format!("`{name}` gives a pointer, not `{pointer}`"))),
        };
        self.check_counts(instr)?;
        Ok(Some(match name {
            "const" | "undef" => {
                let value = if name == "const" { instr.value } else { Some(Const::Undef) };
                let value = value.ok_or_else(|| fault("`const` needs a \"value\"".to_owned()))?;
                let ty = value.scalar_type().map(Ty::of).or(declared).ok_or_else(untyped)?;
                let constant = self.body.constant(ty.to_ir(self.types), value);
                (Op::Const, Values::from_elem(constant, 1), Some(ty))
            }
            "id" => {
                let (value, ty) = self.read(instr.args[0], declared)?;
                (Op::SameAs, Values::from_elem(value, 1), Some(ty))
            }
            "get" | "phi" => {
                let (dest, ty) = instr.dest.zip(declared).ok_or_else(untyped)?;
                let source =
                    if name == "get" { self.shadow(dest, ty) } else { self.phi(instr, dest, ty)? };
                (Op::SameAs, Values::from_elem(source, 1), Some(ty))
            }
            "set" => {
                let (value, ty) = self.read(instr.args[1], None)?;
                let shadow = self.shadow(instr.args[0], ty);
                self.push(Op::SameAs, &[value], &[shadow], instr);
                return Ok(None);
            }
            "print" => (Op::Print, self.operands(instr, [])?, None),
            "call" => {
                let (func, callee) = callee(self.callees, instr)?;
                let params = callee.params.iter().map(|&(_, ty)| ty);
                (Op::Call(func), self.operands(instr, params)?, callee.result)
            }
            "alloc" => {
                let ty = declared.ok_or_else(untyped)?;
                (Op::Alloc(cells(ty, self.types)?), self.operands(instr, [INT])?, Some(ty))
            }
            "free" | "load" | "store" | "ptradd" => {
                let (ty, pointee) = self.pointer(instr)?;
                let (op, second, gives) = match name {
                    "load" => (Op::Load(cells(ty, self.types)?), INT, Some(pointee)),
                    "store" => (Op::Store(cells(ty, self.types)?), pointee, None),
                    "ptradd" => (Op::PtrAdd, INT, Some(ty)),
                    _ => (Op::Free, INT, None),
                };
                (op, self.operands(instr, [ty, second])?, gives)
            }
            "jmp" | "nop" | "br" | "ret" => {
                let wanted =
                    if name == "br" { Some(Ty::of(Type::Bool)) } else { self.function.result };
                self.body.blocks[self.block].term.args = self.operands(instr, wanted)?;
                return Ok(None);
            }
            _ => {
                let (prim, ty) = scalar_named(name).ok_or_else(|| unknown(name, instr.op.pos))?;
                let gives = Ty::of(prim.scheme().result.at(ty));
                (prim.into(), self.operands(instr, [Ty::of(ty); 2])?, Some(gives))
            }
        }))
    }

    /// Checks how many variables, labels and functions `instr` names.
    fn check_counts(&self, instr: &Instr) -> Checked<()> {
        let name = instr.op.text.as_str();
        let given = instr.args.len();
        let (args, labels) = match name {
            "const" | "undef" | "get" | "nop" => (0, 0),
            "id" | "alloc" | "free" | "load" => (1, 0),
            "set" | "store" | "ptradd" => (2, 0),
            "jmp" => (0, 1),
            "br" => (1, 2),
            "print" => (given, 0),
            "phi" => (given, given),
            "ret" => (usize::from(self.function.result.is_some()), 0),
            "call" => (callee(self.callees, instr)?.1.params.len(), 0),
            _ => {
                (scalar_named(name).ok_or_else(|| unknown(name, instr.op.pos))?.0.scheme().arity, 0)
            }
        };
        let counts = [
            ("operand", args, given),
            ("label", labels, instr.labels.len()),
            ("function", usize::from(name == "call"), instr.funcs.len()),
        ];
        let Some((what, wanted, given)) = counts.into_iter().find(|count| count.1 != count.2)
        else {
            return Ok(());
        };
        let subject = match (name, what) {
            ("call", "operand") => format!("`@{}`", instr.funcs[0]),
            ("ret", "operand") => format!("`ret` in `@{}`", self.function.name),
            _ => format!("`{name}`"),
        };
        let message = format!("{subject} takes {}, not {given}", counted(wanted, what));
        Err(Diagnostic::new(instr.op.pos, message))
    }

    /// Adds the block parameter that the `phi` copies, and returns it.
    fn phi(&mut self, instr: &Instr, dest: Name, declared: Ty) -> Checked<Value> {
        if self.body.blocks[self.block].name.is_none() {
            return Err(Diagnostic::new(instr.op.pos, "a `phi` must come after a label"));
        }
        let ty = declared.to_ir(self.types);
        let mut inputs = FxHashMap::default();
        for (&arg, label) in instr.args.iter().zip(&instr.labels) {
            // Converters to SSA write a name that nothing assigns where there is no value.
            if self.declarations.of(arg.text).is_empty() {
                continue;
            }
            if !self.declarations.of(arg.text).contains(&declared) {
                self.read(arg, Some(declared))?;
            }
            let input = self.variable(arg, declared);
            inputs.entry(label.text).or_insert(input);
        }
        let (others, phis) = (&self.body.blocks[self.block].insts, &self.phis[self.block]);
        let is_input = |&set: &Value| {
            inputs.values().any(|&it| it == set) && phis.iter().all(|phi| phi.result != set)
        };
        if others.len() > phis.len() && others.iter().flat_map(|inst| &inst.results).any(is_input) {
            let message = "a `phi` must come before whatever assigns its operands";
            return Err(Diagnostic::new(instr.op.pos, message));
        }
        let result = self.variable(dest, declared);
        let param = self.body.add_value(ty, Some(dest.text));
        self.phis[self.block].push(Phi { result, inputs });
        self.body.blocks[self.block].params.push(param);
        Ok(param)
    }
}

/// An operator, its operands, and the type that it gives.
type Operation = (Op, Values, Option<Ty>);

fn callee<'a>(callees: &Callees<'a>, call: &Instr) -> Checked<(Func, &'a Function)> {
    let nameless = || Diagnostic::new(call.op.pos, "`call` needs a function, such as `@f`");
    let name = call.funcs.first().ok_or_else(nameless)?;
    callees.get(&name.text).copied().ok_or_else(|| name.unknown("function", "@", callees.keys()))
}
