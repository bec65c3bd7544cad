//! The dataflow layer: everything about control flow. It never names egg.
