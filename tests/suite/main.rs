//! The tests that use the crate from outside, in one binary so that they link once.

mod clients;
mod damage;
mod fixtures;
mod lifecycle;
mod mutation;
mod offline;
mod overload;
mod simulation;
mod storage;
mod support;
mod tree;
