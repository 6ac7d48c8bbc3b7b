//! The tests that use the crate from outside, in one binary so that they link once.

mod simulation;
mod support;
