//! The text form, the verifier and the builder.

mod round_trip;
