//! The text form, the verifier and the builder.

mod builder;
mod round_trip;
mod verifier;
