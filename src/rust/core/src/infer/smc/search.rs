//! The search for modes that tempering missed: those too narrow for a particle to find, and those
//! that hold little mass until the temperature is almost 1.

use nalgebra::DMatrix;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::particles::Particles;
use crate::Result;
use crate::evaluate::Batch;
use crate::infer::Context;
use crate::infer::climb::climb;
use crate::infer::covariance::{Ellipsoid, dot};
use crate::infer::landscape::{Landscape, Site};
use crate::infer::mixture::Mixture;
use crate::prior::normal_quantile;
use crate::stream::{Generator, Stream};

/// Starts from the priors, widened by `SPREAD`; and as many again from the best of the scans.
const STARTS: usize = 48;
const SPREAD: f64 = 1.3;
/// The points of all the parameters' scans, and the stretches of each scan that offer a start.
const SCANNED: usize = 12_000;
const STRETCHES: usize = 64;
const MOST_MODES: usize = 8;
/// A mode is ignored if its log mass seems this far below that of the sample.
const NEGLIGIBLE: f64 = 10.0;

/// Laplace's approximation to each mode that `known` lacks and that could hold some of the mass.
pub fn find_modes(
    landscape: Landscape<'_>,
    (particles, known, log_evidence): (&Particles, &Mixture, f64),
    stream: Stream,
    context: &mut Context<'_>,
) -> Result<Vec<Ellipsoid>> {
    let (dimension, mut generator) = (particles.dimension(), stream.generator());
    // Far starts may fail where no draw would, which is nothing to tell the user.
    let failures = context.ledger.failures.clone();
    let mut starts = scan(landscape, particles, &mut generator, context)?;
    starts.extend(
        (0..STARTS * dimension).map(|_| SPREAD * generator.sample::<f64, _>(StandardNormal)),
    );
    let mut peaks = climb(landscape, &starts, 100 + 20 * dimension.min(15), context)?;
    peaks.sort_by(|a, b| b.height.total_cmp(&a.height));

    let reach = dimension as f64 + 4.0 * (dimension as f64).sqrt() + 4.0;
    let mut shapes: Vec<Ellipsoid> = known.components().iter().map(|it| it.shape.clone()).collect();
    let (mut modes, mut tries) = (Vec::new(), 0..3 * MOST_MODES);
    // On this scale no mode is much wider than the prior, so its height bounds its mass.
    for peak in peaks.iter().take_while(|peak| peak.height > log_evidence - NEGLIGIBLE) {
        if shapes.iter().any(|shape| shape.squared_distance(&peak.position) < reach) {
            continue;
        } else if modes.len() == MOST_MODES || tries.next().is_none() {
            break;
        }
        let Some(shape) = laplace(landscape, peak, context)? else { continue };
        if peak.height + shape.log_volume() > log_evidence - NEGLIGIBLE {
            modes.push(shape.clone());
        }
        shapes.push(shape);
    }
    context.ledger.failures = failures;
    Ok(modes)
}

/// Moves one parameter of the particles at a time across its whole prior, as a narrow mode in a
/// period or a date needs. Gives the highest points that beat the stretches on both sides.
fn scan(
    landscape: Landscape<'_>,
    particles: &Particles,
    generator: &mut Generator,
    context: &mut Context<'_>,
) -> Result<Vec<f64>> {
    let dimension = particles.dimension();
    let each = (SCANNED / dimension / STRETCHES).max(1);
    let mut tops: Vec<(f64, Vec<f64>)> = Vec::new();
    for moved in 0..dimension {
        let count = each * STRETCHES;
        let rows = (0..count).map(|_| generator.random_range(0..particles.count()));
        let rows: Vec<usize> = rows.collect();
        let mut positions = crate::weights::gather(&particles.positions, dimension, &rows);
        for (place, position) in positions.chunks_mut(dimension).enumerate() {
            let share = (place as f64 + generator.random_range(0.01..0.99)) / count as f64;
            position[moved] = normal_quantile(share);
        }
        let (parameters, streams) =
            (landscape.space.parameters(&positions), vec![Stream(0.0); count]);
        let losses = context.evaluate(Batch::new(&parameters, &streams))?;
        let points = positions.chunks(dimension).zip(losses).map(|(position, loss)| {
            (
                (-dot(position, position) / 2.0 - landscape.weight * loss).max(-f64::INFINITY),
                position,
            )
        });
        let best = |stretch: &[(f64, &'_ [f64])]| {
            let top = stretch.iter().max_by(|a, b| a.0.total_cmp(&b.0)).expect("it has points");
            (top.0, top.1.to_vec())
        };
        let bests: Vec<_> = points.collect::<Vec<_>>().chunks(each).map(best).collect();
        let is_top = |&at: &usize| {
            let beside = [at.wrapping_sub(1), at + 1].map(|other| bests.get(other));
            beside.iter().flatten().all(|other| other.0 < bests[at].0)
        };
        tops.extend((0..STRETCHES).filter(is_top).map(|at| bests[at].clone()));
        tops.sort_by(|a, b| b.0.total_cmp(&a.0));
        tops.truncate(STARTS);
    }
    Ok(tops.into_iter().flat_map(|top| top.1).collect())
}

/// The Gaussian with a peak's curvature, from differences of its slopes.
fn laplace(
    landscape: Landscape<'_>,
    peak: &Site,
    context: &mut Context<'_>,
) -> Result<Option<Ellipsoid>> {
    const NUDGE: f64 = 1e-4;
    let dimension = peak.position.len();
    let mut sites = vec![Site::at(&peak.position); 2 * dimension];
    for (at, site) in sites.iter_mut().enumerate() {
        site.position[at / 2] += if at % 2 == 0 { -NUDGE } else { NUDGE };
    }
    landscape.survey(&mut sites, |site| site, |_| {}, context)?;
    let fall =
        |i: usize, j: usize| (sites[2 * i].slope[j] - sites[2 * i + 1].slope[j]) / NUDGE / 2.0;
    let curvature = DMatrix::from_fn(dimension, dimension, |i, j| fall(i, j).midpoint(fall(j, i)));
    Ok(Ellipsoid::from_precision(peak.position.clone(), curvature))
}
