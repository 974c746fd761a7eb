//! The distribution functions of a prior.

use extendr_api::prelude::*;
use tempera_core::Result;
use tempera_core::prior::{Description, Prior};
use tempera_core::stream::Stream;
use tempera_core::workers::Workers;

use crate::convert::{doubles, from_r, respond};
use crate::jumps::interrupt_pending;
use crate::vectors::new_doubles;

fn prior_from_r(prior: &Robj) -> Result<Prior> {
    from_r::<Description>(prior)?.try_into()
}

fn fill(count: usize, mut value: impl FnMut(usize) -> f64) -> Result<Robj> {
    let workers = Workers::new(1).interrupted_by(interrupt_pending);
    let mut values = new_doubles(count)?;
    for (index, place) in values.as_real_slice_mut().expect("it is double").iter_mut().enumerate() {
        if index % 65_536 == 65_535 {
            workers.check()?;
        }
        *place = value(index);
    }
    Ok(values)
}

fn map_values(prior: &Robj, values: &Robj, function: fn(&Prior, f64) -> f64) -> Robj {
    respond(|| {
        let (prior, values) = (prior_from_r(prior)?, doubles(values)?);
        fill(values.len(), |index| function(&prior, values[index]))
    })
}

#[extendr]
fn rust_prior_log_density(prior: Robj, x: Robj) -> Robj {
    map_values(&prior, &x, Prior::log_density)
}

#[extendr]
fn rust_prior_cdf(prior: Robj, x: Robj) -> Robj {
    map_values(&prior, &x, Prior::cdf)
}

#[extendr]
fn rust_prior_quantile(prior: Robj, p: Robj) -> Robj {
    map_values(&prior, &p, Prior::quantile)
}

#[extendr]
fn rust_prior_from_normal(prior: Robj, z: Robj) -> Robj {
    map_values(&prior, &z, Prior::from_normal)
}

#[extendr]
fn rust_prior_to_normal(prior: Robj, x: Robj) -> Robj {
    map_values(&prior, &x, Prior::to_normal)
}

#[extendr]
fn rust_prior_draws(prior: Robj, count: Robj, seed: Robj) -> Robj {
    respond(|| {
        let prior = prior_from_r(&prior)?;
        let mut generator = from_r::<Stream>(&seed)?.generator();
        fill(from_r(&count)?, |_| prior.draw(&mut generator))
    })
}

#[extendr]
fn rust_prior_moments(prior: Robj) -> Robj {
    respond(|| {
        let (mean, variance) = prior_from_r(&prior)?.moments();
        Ok(list!(mean = mean, variance = variance).into())
    })
}

extendr_module! {
    mod prior;
    fn rust_prior_log_density;
    fn rust_prior_cdf;
    fn rust_prior_quantile;
    fn rust_prior_from_normal;
    fn rust_prior_to_normal;
    fn rust_prior_draws;
    fn rust_prior_moments;
}
