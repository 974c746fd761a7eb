//! The lane engines against plain scalar code, exact distributions and library functions.

#![allow(clippy::disallowed_methods, reason = "std is the tests' oracle")]

mod builder;
mod draws;
mod exact;
mod fitted_models;
mod gradients;
mod kernels;
mod oracle;
mod random_models;
mod tails;
