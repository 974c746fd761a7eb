//! Expectations under an observation model, by quadrature on its own density.

use crate::family::Family;
use crate::limits::MAX_COUNT;

/// The log density, made continuous in a binomial's size so that it has a slope there.
pub fn smooth_log_density(family: Family, y: f64, arguments: [f64; 3]) -> f64 {
    if !matches!(family, Family::Binomial | Family::BetaBinomial) {
        return family.log_density(y, arguments);
    }
    let [size, prob, rho] = arguments;
    let whole = size.floor().max(y);
    let [below, above] = [whole, whole + 1.0].map(|size| family.log_density(y, [size, prob, rho]));
    below + (size - whole) * (above - below)
}

/// Values of an observation, with probabilities that sum to one.
pub fn quadrature(family: Family, arguments: [f64; 3]) -> Vec<(f64, f64)> {
    let ([a, b, c], mean) = (arguments, family.mean(arguments).max(0.0));
    let mut nodes = match family {
        Family::None => Vec::new(),
        Family::Poisson => counts(mean, 1.0, f64::INFINITY),
        Family::NegBinomial => counts(mean, 1.0 + mean / b, f64::INFINITY),
        Family::Binomial => counts(mean, 1.0 - b, a.round()),
        Family::BetaBinomial => counts(mean, (1.0 - b) * (1.0 + (a - 1.0) * c), a.round()),
        Family::Normal => line(a, b).collect(),
        Family::StudentT => line(b, c).collect(),
        Family::LogNormal => line(a, b).map(exponentiate).collect(),
        Family::Gamma => line(libm::log(mean), a.sqrt().recip()).map(exponentiate).collect(),
    };
    nodes.iter_mut().for_each(|(y, width)| *width *= libm::exp(family.log_density(*y, arguments)));
    nodes.retain(|(_, mass)| mass.is_normal());
    let total: f64 = nodes.iter().map(|(_, mass)| mass).sum();
    nodes.into_iter().map(|(y, mass)| (y, mass / total)).collect()
}

/// Points and their widths, ever further apart so as to reach far into heavy tails.
fn line(centre: f64, scale: f64) -> impl Iterator<Item = (f64, f64)> {
    let steps = (-48..=48).map(|step| f64::from(step) / 6.0);
    steps.map(move |u| (centre + scale * libm::sinh(u), libm::cosh(u)))
}

fn exponentiate((log, width): (f64, f64)) -> (f64, f64) {
    (libm::exp(log), width * libm::exp(log))
}

/// Counts, each standing for a run of neighbours that is short where the density may change fast.
/// `dispersion` is the variance over the mean.
fn counts(mean: f64, dispersion: f64, most: f64) -> Vec<(f64, f64)> {
    let sd = (mean * dispersion).max(0.0).sqrt();
    let last = (mean + 10.0 * sd + 20.0 * dispersion.max(1.0)).min(most).min(MAX_COUNT - 1.0);
    let (mut first, mut nodes) = ((mean - 10.0 * sd).max(0.0).floor(), Vec::new());
    while first <= last {
        let room =
            (sd / 8.0).max((first - mean) / 32.0).min(first / 16.0).min((most - first) / 16.0);
        nodes.push((first + room.floor(), 2.0 * room.floor() + 1.0));
        first += 2.0 * room.floor() + 1.0;
    }
    nodes
}
