//! The opaque operators whose meaning a reader knows. Rules have names for them.

use super::entities::HeapType;

/// What an opaque operator is. Operands are listed in parentheses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(not(feature = "wasm"), expect(dead_code, reason = "only that reader makes any"))]
pub(crate) enum Intrinsic {
    /// (`i32`): a reference that holds its low 31 bits.
    Tag,
    /// (reference): those bits, sign-extended. Traps on null.
    UntagSigned,
    /// (reference): those bits, zero-extended. Traps on null.
    UntagUnsigned,
    /// (reference): the same, as the host sees it.
    Externalize,
    /// (reference): the reverse.
    Internalize,
    /// (element, length).
    ArrayNew(HeapType),
    /// (array, index, element, count).
    ArrayFill(HeapType),
    /// (array, index, source, index, count), as if all were read before any is written.
    ArrayCopy { to: HeapType, from: HeapType },
    /// (address) in linear memory. The number stands for the memory, the offset and the type.
    Load(u32),
    /// (address, value), numbered like the load that reads it back.
    Store(u32),
}

impl Intrinsic {
    /// The type of the array whose elements it writes.
    pub fn written(self) -> Option<HeapType> {
        match self {
            Self::ArrayFill(to) | Self::ArrayCopy { to, .. } => Some(to),
            _ => None,
        }
    }
}
