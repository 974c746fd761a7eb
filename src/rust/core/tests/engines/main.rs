//! The lane engines against plain scalar code, exact distributions and library functions.

mod builder;
mod draws;
mod exact;
mod kernels;
mod oracle;
mod random_models;
mod tails;
