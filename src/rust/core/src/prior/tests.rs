use approx::assert_relative_eq;

use super::*;

const INF: f64 = f64::INFINITY;

fn normal(mean: f64, sd: f64, lower: f64, upper: f64) -> Prior {
    Prior::new(Family::Normal { mean, sd }, lower, upper).unwrap()
}

fn gamma(shape: f64, rate: f64, lower: f64, upper: f64) -> Prior {
    Prior::new(Family::Gamma { shape, rate }, lower, upper).unwrap()
}

fn beta(shape1: f64, shape2: f64) -> Prior {
    Prior::new(Family::Beta { shape1, shape2 }, 0.0, 1.0).unwrap()
}

fn student(df: f64, location: f64, scale: f64, lower: f64) -> Prior {
    Prior::new(Family::Student { df, location, scale }, lower, INF).unwrap()
}

fn awkward_priors() -> Vec<Prior> {
    let lognormal = Family::Lognormal { meanlog: 1.0, sdlog: 2.0 };
    vec![
        normal(3.0, 2.0, 1.0, INF),
        normal(0.4, 0.5, 0.0, INF),
        normal(0.0, 1.0, 10.0, INF),
        normal(0.0, 1.0, 300.0, 301.0),
        normal(0.0, 1.0, -INF, -50.0),
        normal(0.0, 1.0, 1.0, 1.000_001),
        normal(5.0, 0.5, 0.0, 1e9),
        gamma(1.0, 5.0, 0.0, INF),
        gamma(1e-3, 1e-3, 0.0, INF),
        gamma(1e-8, 1.0, 0.0, INF),
        gamma(0.5, 1.0, 2000.0, INF),
        gamma(300.0, 1.0, 0.0, 1.0),
        gamma(1e9, 1e3, 0.0, INF),
        student(1.0, 0.0, 2.5, 0.0),
        student(0.5, 0.3, 1e-6, -INF),
        student(3.0, 1e4, 1.0, -INF),
        student(1e6, 1.0, 2.0, 30.0),
        beta(2.0, 2.0),
        beta(1e-3, 1e-3),
        beta(0.5, 1e6),
        beta(1e7, 3e7),
        beta(900.0, 0.01),
        Prior::new(lognormal, 0.0, INF).unwrap(),
        Prior::new(lognormal, 2.0, 50.0).unwrap(),
        Prior::new(Family::Loguniform, 1e-12, 1e12).unwrap(),
    ]
}

fn scores() -> impl Iterator<Item = f64> {
    (-400..=400).map(|i| f64::from(i) * 0.0207)
}

#[test]
fn the_table_agrees_with_exact_inversion() {
    for prior in awkward_priors() {
        for z in scores().step_by(7) {
            let (fast, exact) = (prior.from_normal(z), prior.search(z));
            let close = (fast - exact).abs() <= 1e-9 * exact.abs() + 1e-307
                || (prior.to_normal(fast) - z).abs() < 1e-12;
            assert!(close, "{:?} at {z}: {fast} against {exact}", prior.description);
        }
    }
}

#[test]
fn the_table_covers_the_scores_that_samplers_visit() {
    for prior in awkward_priors() {
        let missed = scores().find(|&z| prior.table.value(&prior, z).is_none());
        assert_eq!(missed, None, "{:?}", prior.description);
    }
}

#[test]
fn values_rise_with_the_score_and_keep_a_finite_density() {
    for prior in awkward_priors() {
        let values: Vec<_> = scores().chain([50.0, 1e3]).map(|z| prior.from_normal(z)).collect();
        assert!(values.is_sorted(), "{:?}", prior.description);
        assert!(values.iter().all(|&x| prior.log_density(x).is_finite()));
    }
}

#[test]
fn scores_beyond_the_table_come_back_exactly() {
    for prior in [normal(1.0, 0.01, 0.0, INF), gamma(2.0, 1.0, 0.0, INF)] {
        assert_relative_eq!(prior.to_normal(prior.from_normal(120.0)), 120.0, epsilon = 1e-9);
    }
}

#[test]
fn a_truncated_exponential_forgets_its_past() {
    let prior = gamma(1.0, 2.0, 5000.0, INF);
    assert_relative_eq!(prior.cdf(5001.0), 1.0 - exp(-2.0), max_relative = 1e-10);
    assert_relative_eq!(prior.mean(), 5000.5, max_relative = 1e-12);
    assert_relative_eq!(prior.variance(), 0.25, max_relative = 1e-8);
}

#[test]
fn values_outside_their_range_are_refused() {
    assert!(Prior::new(Family::Uniform, 0.0, INF).is_err());
    assert!(Prior::new(Family::Normal { mean: 0.0, sd: f64::NAN }, 0.0, 1.0).is_err());
    assert!(Prior::new(Family::Normal { mean: 0.0, sd: 1.0 }, 1e6, INF).is_err());
}

#[test]
fn tables_cover_the_far_tails() {
    let priors = [gamma(2.0, 1.0, 0.0, INF), gamma(5e4, 3.0, 0.0, INF), normal(1.0, 2.0, 0.0, INF)];
    for z in (0..500).map(|i| 30.01 * 1.01_f64.powi(i)) {
        for prior in &priors {
            let tabled = prior.table.value(prior, z).expect("no search is needed");
            assert_relative_eq!(tabled, prior.search(z), max_relative = 1e-8);
        }
    }
    let narrow = &priors[1];
    for z in [-31.0, -100.0, -900.0] {
        let tabled = narrow.table.value(narrow, z).expect("no search is needed");
        assert_relative_eq!(tabled, narrow.search(z), max_relative = 1e-8);
    }
}
