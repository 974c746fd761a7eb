//! Limits and tolerances that more than one part of the package must agree on.

/// Above this, doubles skip whole numbers.
pub const MAX_COUNT: f64 = (1_u64 << 53) as f64;
/// The most values that one call returns: 4 GB of them.
pub const MAX_VALUES: usize = 500_000_000;
/// Times that are this close, in proportion, differ only by rounding.
pub const TIME_BLUR: f64 = 1e-12;
