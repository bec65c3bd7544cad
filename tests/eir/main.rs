//! The text form, the verifier and the builder.

mod builder;
mod manual;
mod round_trip;
mod verifier;
