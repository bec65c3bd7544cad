//! Variables in which new objects meet constants, null, older objects and objects of other classes.

use eggress::ir::{Const, Op, Prim, Type, Value};

use super::world::Names;
use super::writer::Writer;
use super::{Role, SHAPES, Statement};

pub const STATEMENTS: &[Statement] = &[
    (110, SHAPES, |w| w.mixed_variables()),
    (70, SHAPES, |w| w.class_test()),
    (40, SHAPES, |w| w.cast_after_join()),
    (90, SHAPES, |w| w.call_after_join()),
];

impl Writer<'_> {
    fn prebuilt(&mut self, name: &str) -> Value {
        let (object, data) =
            self.module.prebuilt.iter().find(|it| it.1.name.as_str() == name).unwrap();
        self.constant(Type::NonNull(data.ty), Const::Object(object))
    }

    /// One or two variables that are replaced, copied, read, written and given away, mostly in a loop.
    fn mixed_variables(&mut self) {
        let (class, constant) = self.one_of(&[("Box", "box"), ("Node", "ring")]);
        let (ty, may_be_null) = (self.module.reference(class), self.chance(25));
        let mut variables = Vec::new();
        for _ in 0..self.one_of(&[1, 1, 2]) {
            let first = match self.rng.u32(..3) {
                0 if may_be_null => self.constant(ty, Const::Null),
                1 => self.reference(ty, may_be_null),
                _ => self.prebuilt(constant),
            };
            variables.push(self.copy(ty, first));
        }
        let use_them = |w: &mut Self, count: usize| {
            for _ in 0..count {
                let (variable, other) = (w.one_of(&variables), w.one_of(&variables));
                let null = w.constant(ty, Const::Null);
                let is_null = if may_be_null {
                    w.get(Op::PtrEq, &[variable, null])
                } else {
                    w.constant(Type::Bool, Const::Bool(false))
                };
                w.either(is_null, |_| {}, |w| w.use_mixed(class, constant, variable, other));
            }
        };
        let iteration = |w: &mut Self| {
            let counts = [w.rng.usize(..3), w.rng.usize(..2)];
            use_them(w, counts[0]);
            let (replaces, variable) = (w.condition(), w.one_of(&variables));
            w.when(replaces, |w| {
                let object = w.allocate(ty);
                w.assign(variable, object);
            });
            use_them(w, counts[1]);
        };
        if self.chance(80) {
            self.counted_loop(iteration)
        } else {
            iteration(self)
        }
        let count = self.rng.usize(1..4);
        use_them(self, count);
    }

    fn use_mixed(&mut self, class: &str, constant: &str, variable: Value, other: Value) {
        let value = self.module.field(class, "value");
        let kept = self.module.global(if class == "Box" { "last_box" } else { "last_node" });
        let seen = match self.rng.u32(..12) {
            0 => {
                let number = self.unknown();
                return drop(self.emit(Op::SetField(value), &[variable, number]));
            }
            1 => return drop(self.emit(Op::SetGlobal(kept), &[variable])),
            2 => {
                let condition = self.condition();
                return self.when(condition, |w| drop(w.emit(Op::SetGlobal(kept), &[variable])));
            }
            3 | 4 if other != variable => return self.assign(other, variable),
            5 => {
                let rivals = [other, self.prebuilt(constant), self.get(Op::GetGlobal(kept), &[])];
                let rival = self.one_of(&rivals);
                self.get(Op::PtrEq, &[variable, rival])
            }
            6..9 if class == "Node" => {
                let left = self.module.reference("Left").non_null();
                let is_left = if self.dares() {
                    self.condition()
                } else {
                    self.get(Op::IsInstance(left), &[variable])
                };
                return self.when(is_left, |w| {
                    let object = w.get(Op::CheckedCast(left), &[variable]);
                    let name = w.one_of(&["id", "small"]);
                    let field = w.get(Op::GetField(w.module.field("Left", name)), &[object]);
                    w.emit(Op::Print, &[field]);
                });
            }
            _ => self.get(Op::GetField(value), &[variable]),
        };
        self.emit(Op::Print, &[seen]);
    }

    /// A branch on a field that each edge may know, unless it is written on the way.
    fn class_test(&mut self) {
        let (class, constant, name) = self.one_of(&[
            ("Frozen", "frozen", "key"),
            ("Frozen", "frozen", "inner"),
            ("Box", "box", "value"),
        ]);
        let (ty, field) = (self.module.reference(class), self.module.field(class, name));
        let (variable, condition) = (self.variable(ty), self.condition());
        let arm = |w: &mut Self| {
            let number = w.one_of(&[3, 5]);
            let mut fields = vec![w.int(number)];
            if class == "Frozen" {
                fields.push(if w.chance(50) {
                    w.prebuilt("box")
                } else {
                    w.get(Op::New(w.module.heap("Box")), &fields)
                });
            }
            let object = if w.chance(30) {
                w.prebuilt(constant)
            } else {
                w.get(Op::New(w.module.heap(class)), &fields)
            };
            w.assign(variable, object);

            if class == "Box" && w.chance(50) {
                w.emit(w.module.outside("keep"), &[variable]);
                w.emit(w.module.outside("touch"), &[]);
            } else if w.chance(30) {
                w.emit(w.module.outside("touch"), &[]);
            }
        };
        self.either(condition, arm, arm);
        self.emit(Op::SetGlobal(self.module.global("last_any")), &[variable]);
        let (test, expected) = if name == "inner" {
            (Op::PtrEq, self.prebuilt("box"))
        } else {
            (Prim::Eq.into(), self.int(3))
        };
        let found = self.get(Op::GetField(field), &[variable]);
        let is_expected = self.get(test, &[found, expected]);
        self.when(is_expected, |w| drop(w.emit(Op::Print, &[condition])));
    }

    /// A cast that every edge makes sure, or all but one.
    fn cast_after_join(&mut self) {
        let (ring, node) = (self.prebuilt("ring"), self.module.reference("Node"));
        let variable = self.copy(Type::any(), ring);
        let replace = |w: &mut Self| {
            let condition = w.condition();
            w.when(condition, |w| {
                let name =
                    w.one_of(&["last_node", "last_node", "last_node", "last_box", "last_any"]);
                let object = w.get(Op::GetGlobal(w.module.global(name)), &[]);
                w.assign(variable, object);
            });
        };
        if self.chance(50) {
            self.counted_loop(replace)
        } else {
            replace(self)
        }
        let to = if self.chance(30) { node.non_null() } else { node };
        if self.dares() {
            self.emit(Op::CheckedCast(to), &[variable]);
        }
        let passes = self.get(Op::IsInstance(to), &[variable]);
        self.emit(Op::Print, &[passes]);
    }

    /// A method that is called on a constant or on a new object.
    fn call_after_join(&mut self) {
        let methods: Vec<_> =
            self.callees.iter().filter(|it| it.role == Role::Method).map(|it| it.func).collect();
        if methods.is_empty() || self.mix.methods_throw || self.this.role == Role::Method {
            return;
        }
        let (node, signature) = (self.module.reference("Node"), self.module.funcs[methods[0]].ty);
        let (receiver, code) = (self.variable(node), self.variable(Type::NonNull(signature)));
        let arm = |w: &mut Self, object: Value| {
            let method = Const::Func(w.one_of(&methods));
            let method = w.constant(Type::NonNull(signature), method);
            w.assign(receiver, object);
            w.assign(code, method);
        };
        let (condition, number) = (self.condition(), self.unknown());
        let new = |w: &mut Self| {
            let object = w.allocate(node);
            arm(w, object);
        };
        let old = |w: &mut Self| {
            let object = w.prebuilt("ring");
            arm(w, object);
        };
        self.either(condition, new, old);
        let result = self.get(Op::CallIndirect(signature), &[receiver, number, code]);
        self.consume(result, false);
    }
}
