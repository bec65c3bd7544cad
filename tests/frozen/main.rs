//! Programs that were written against a release, and must go on compiling and passing.
//!
//! Their folders are never edited, so neither rustfmt nor a lint has a say in them. If one fails,
//! the library has broken a promise. The API of a later release gets a folder of its own.

#[rustfmt::skip]
#[allow(warnings, clippy::all)]
mod version1;
#[rustfmt::skip]
#[allow(warnings, clippy::all)]
mod version2;
