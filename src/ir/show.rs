//! Types and counts as text, for messages.

use super::effects::Effects;
use super::entities::HeapType;
use super::type_table::{HeapKind, Types};
use super::types::{Signature, Type};

/// `count` and `noun`, in the plural unless there is one.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

impl Effects {
    /// What follows the word `effects` in `.eir`.
    pub(crate) fn show(self) -> String {
        let held = Self::NAMED.into_iter().filter(|&(_, one)| self.intersects(one));
        match self {
            Self::ALL => "all".to_owned(),
            Self::NONE => "none".to_owned(),
            _ => held.map(|(word, _)| word).collect::<Vec<&str>>().join(", "),
        }
    }
}

impl Types {
    /// `ty` as `.eir` spells it. Types share their parts, so a spelling can be exponentially long:
    /// it breaks off after 1,000 bytes.
    pub fn show(&self, ty: Type) -> String {
        enum Part {
            Text(&'static str),
            Value(Type),
            Heap(HeapType),
        }
        fn list(types: &[Type]) -> impl Iterator<Item = Part> {
            types.iter().flat_map(|&ty| [Part::Text(", "), Part::Value(ty)]).skip(1)
        }
        use Part::{Heap, Text, Value};

        let mut shown = String::new();
        let mut pending = vec![Value(ty)];
        while let Some(part) = pending.pop() {
            if shown.len() > 1000 {
                return shown + "...";
            }
            let parts = match part {
                Text(text) => {
                    shown.push_str(text);
                    continue;
                }
                Value(Type::Ref(heap)) => vec![Text("ref "), Heap(heap)],
                Value(Type::NonNull(heap)) => vec![Text("nonnull "), Heap(heap)],
                Value(Type::Opaque(heap)) => vec![Text("opaque "), Heap(heap)],
                Value(Type::Ptr(heap)) => {
                    vec![Text("ptr "), self.element(heap).map_or(Heap(heap), |e| Value(e.ty))]
                }
                Value(scalar) => vec![Text(scalar.keyword())],
                Heap(heap) => match (self[heap].name, &self[heap].kind) {
                    (Some(name), _) => vec![Text(name.as_str())],
                    (_, HeapKind::Array(element)) => vec![Text("["), Value(element.ty), Text("]")],
                    (_, HeapKind::Func(Signature { params, results })) => {
                        let mut parts = vec![Text("func(")];
                        parts.extend(list(params).chain([Text(") -> (")]));
                        parts.extend(list(results).chain([Text(")")]));
                        parts
                    }
                    (_, &HeapKind::Generator { yields, receives }) => {
                        let sent = receives.into_iter().flat_map(|ty| [Text(", "), Value(ty)]);
                        let start = [Text("generator("), Value(yields)];
                        start.into_iter().chain(sent).chain([Text(")")]).collect()
                    }
                    _ => vec![Text("none")],
                },
            };
            pending.extend(parts.into_iter().rev());
        }
        shown
    }
}
