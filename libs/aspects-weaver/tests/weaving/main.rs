//! Real packages, woven by their build scripts and built by Cargo.

mod behaviour;
mod compile_fail;
mod firmware;
mod hosted;
mod package;
mod transparency;
