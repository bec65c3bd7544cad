//! Random programs that are well typed, end, and never fault. They may trap.
//!
//! Each program draws its own mix of statement kinds, so some are all joins and aliases while
//! others are all exceptions or arrays. Functions call only earlier ones, or themselves with a
//! smaller depth, and every cycle in the control flow uses up a counter.

mod accesses;
mod calls;
mod cells;
mod control;
mod counted;
mod counters;
mod generators;
mod joins;
mod loops;
pub mod methods;
mod objects;
mod related;
mod scalars;
mod spellings;
mod world;
mod writer;

use eggress::ir::{Const, Func, Module, Signature, Type};
use fastrand::Rng;

use world::Names;
pub use world::{Flavour, WATCHERS, run, run_with};
use writer::Writer;

/// A module, and the arguments to call its `@main` with.
#[derive(Clone)]
pub struct Program {
    pub module: Module,
    pub inputs: Vec<Vec<Const>>,
}

/// A kind of statement: its usual weight, the flavours that have it, and how to write one.
type Statement = (u32, &'static [Flavour], fn(&mut Writer<'_>));

const ALL: &[Flavour] =
    &[Flavour::Objects, Flavour::Generators, Flavour::Integers, Flavour::Shapes, Flavour::Bril];
const EIR: &[Flavour] =
    &[Flavour::Objects, Flavour::Generators, Flavour::Integers, Flavour::Shapes];
const INTEGERS: &[Flavour] = &[Flavour::Integers];
const GENERATORS: &[Flavour] = &[Flavour::Generators];
const SHAPES: &[Flavour] = &[Flavour::Shapes];
const BRIL: &[Flavour] = &[Flavour::Bril];

/// The choices that hold for a whole program.
struct Mix {
    flavour: Flavour,
    /// Each kind of statement, as many times as its weight.
    statements: Vec<fn(&mut Writer<'_>)>,
    /// The types of scalar variables.
    scalars: Vec<Type>,
    /// The types of reference variables.
    references: Vec<Type>,
    /// How often, in percent, an operation that can trap goes without its guard.
    risk: u32,
    methods_throw: bool,
    generators_throw: bool,
    /// Whether there are counted objects.
    counts: bool,
    /// Whether generators are counted too, and so end when they are dropped.
    counts_generators: bool,
}

/// What a function is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    Main,
    Plain,
    /// Its first parameter bounds how deep it calls itself.
    Recursive,
    /// It can be called through a reference, so it makes no such calls itself.
    Method,
    Generator,
}

#[derive(Clone, Copy)]
struct Callee {
    func: Func,
    role: Role,
    throws: bool,
    /// Its counted parameters are its own to release.
    consumes: bool,
}

/// The program numbered `seed`, made of the declarations in `world`.
pub fn generate(world: &Module, flavour: Flavour, seed: u64) -> Program {
    let mut rng = Rng::with_seed(seed);
    let mut module = world.clone();
    let mix = Mix::choose(&mut rng, &module, flavour);

    let mut roles = Vec::new();
    if flavour != Flavour::Bril {
        roles.extend(vec![Role::Method; [0, 0, 1, 2][rng.usize(..4)]]);
    }
    let methods = roles.len();
    for _ in 0..rng.usize(..4) {
        roles.push(if rng.u32(..4) == 0 { Role::Recursive } else { Role::Plain });
    }
    if flavour == Flavour::Generators {
        roles.extend(vec![Role::Generator; rng.usize(1..4)]);
    }
    rng.shuffle(&mut roles[methods..]);
    roles.push(Role::Main);

    let mut callees = Vec::new();
    for (number, role) in roles.into_iter().enumerate() {
        let signature = mix.signature(&mut rng, &mut module, role);
        let name = if role == Role::Main { "main".to_owned() } else { format!("f{number}") };
        let func = module.declare(name, signature);
        module.funcs[func].noinline = rng.u32(..3) == 0;
        module.funcs[func].generator = role == Role::Generator;
        let throws = match role {
            Role::Method => mix.methods_throw,
            Role::Generator => mix.generators_throw,
            Role::Main => rng.u32(..100) < mix.risk,
            _ => flavour != Flavour::Bril && rng.u32(..3) == 0,
        };
        let this = Callee { func, role, throws, consumes: role != Role::Method && rng.bool() };
        module.funcs[func].separate_frame = role == Role::Generator && rng.u32(..5) == 0;
        let params = module.signature(func).params.iter().enumerate();
        let counted = params.filter(|&(_, &ty)| this.consumes && module.types.is_counted(ty));
        module.funcs[func].consumed = counted.map(|(at, _)| at).collect();
        let body = Writer::new(&mut rng, &module, &mix, &callees, this).write_function();
        module.funcs[func].body = Some(body);
        callees.push(this);
    }

    let inputs = (0..if flavour == Flavour::Integers { 12 } else { 4 })
        .map(|round| {
            let mut int = || match round {
                3 | 4 => *rng.choice(scalars::BOUNDARIES).unwrap(),
                _ => rng.i64(-1..6),
            };
            vec![Const::I64(int()), Const::I64(int()), Const::Bool(round % 2 == 0)]
        })
        .collect();
    Program { module, inputs }
}

impl Mix {
    fn choose(rng: &mut Rng, module: &Module, flavour: Flavour) -> Self {
        let counts = flavour == Flavour::Generators && rng.u32(..3) > 0;
        let kinds = [
            scalars::STATEMENTS,
            control::STATEMENTS,
            objects::STATEMENTS,
            cells::STATEMENTS,
            calls::STATEMENTS,
            if counts { counted::STATEMENTS } else { &[] },
            generators::STATEMENTS,
            related::STATEMENTS,
            counters::STATEMENTS,
            spellings::STATEMENTS,
            accesses::STATEMENTS,
            joins::STATEMENTS,
            loops::STATEMENTS,
        ];
        let mut statements = Vec::new();
        for &(weight, flavours, write) in kinds.into_iter().flatten() {
            // Without the common kinds, a program would have nothing to optimize.
            let least = usize::from(weight >= 10);
            if flavours.contains(&flavour) {
                let factor = [least, least, 1, 1, 1, 3][rng.usize(..6)];
                statements.extend(vec![write; weight as usize * factor]);
            }
        }

        let mut scalars = vec![Type::I64, Type::I64, Type::I64, Type::Bool];
        let mut references = Vec::new();
        let mut others = vec![Type::F64, Type::Char];
        if flavour != Flavour::Bril {
            others.extend([Type::I32, Type::I32, Type::F32]);
            let names =
                "Box Box Box Node Node Node Left Right Pair Frozen Ints Ints Bytes Boxes any";
            for _ in 0..rng.usize(1..4) {
                let names: Vec<&str> = names.split(' ').collect();
                let ty = module.reference(rng.choice(names).unwrap());
                references.extend(vec![ty; rng.usize(1..4)]);
            }
            if rng.u32(..20) == 0 {
                references.push(module.reference("File"));
            }
        }
        for ty in others {
            if rng.u32(..4) == 0 {
                scalars.push(ty);
            }
        }
        let risk = [0, 0, 2, 5, 20][rng.usize(..5)];
        Self {
            flavour,
            statements,
            scalars,
            references,
            risk,
            methods_throw: rng.u32(..4) == 0,
            generators_throw: rng.u32(..3) == 0,
            counts,
            counts_generators: counts && rng.bool(),
        }
    }

    fn signature(&self, rng: &mut Rng, module: &mut Module, role: Role) -> Signature {
        let mut choices = [&self.scalars[..], &self.references, &self.references].concat();
        let mut results: Vec<Type> =
            (0..rng.usize(..3)).map(|_| *rng.choice(&choices).unwrap()).collect();
        let cells = module.types.ptr(Type::I64);
        module.types.ptr(cells);
        let pointers = if self.flavour == Flavour::Bril { 3 } else { 1 };
        if role != Role::Generator {
            choices.extend(vec![cells; pointers]);
        }
        if self.flavour == Flavour::Generators {
            let steps = module.types[module.field("Task", "steps")].storage.ty;
            choices.push(steps);
        }
        if self.counts {
            choices.extend([module.reference("Cell"), module.reference("Leaf")].repeat(2));
        }
        let mut params: Vec<Type> =
            (0..rng.usize(..4)).map(|_| *rng.choice(&choices).unwrap()).collect();
        if self.flavour == Flavour::Bril {
            results.truncate(usize::from(role != Role::Main));
        }
        match role {
            Role::Main => params = vec![Type::I64, Type::I64, Type::Bool],
            Role::Recursive => params.insert(0, Type::I64),
            Role::Method => {
                return Signature::new([module.reference("Node"), Type::I64], [Type::I64]);
            }
            Role::Generator => {
                let yields = match rng.u32(..8) {
                    0 => module.reference("Box"),
                    1 if self.counts => module.reference("Leaf"),
                    _ => Type::I64,
                };
                let receives = (rng.u32(..4) == 0).then_some(Type::I64);
                let made = module.types.generator(yields, receives);
                let counted = module.types.iter().find(|(_, data)| {
                    self.counts_generators && data.counted && data.kind == module.types[made].kind
                });
                results = vec![Type::Ref(counted.map_or(made, |(ty, _)| ty))];
            }
            // Such a function hands over something that its caller has to free or release.
            Role::Plain if rng.usize(..10) < pointers => results = vec![cells],
            Role::Plain if self.counts && rng.u32(..4) == 0 => {
                results = vec![module.reference(if rng.bool() { "Cell" } else { "Leaf" })];
            }
            Role::Plain => {}
        }
        Signature::new(params, results)
    }
}
