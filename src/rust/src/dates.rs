//! Dates and times of day from text. jiff's names of months are English in every locale.

use extendr_api::prelude::*;
use jiff::civil::{Date, Weekday, date};
use jiff::fmt::strtime::BrokenDownTime;

use crate::convert::{from_r, respond};

const SECONDS_PER_DAY: f64 = 86_400.0;

/// A week or a month stands for its last day, which is when its count is complete.
fn last_day(mut fields: BrokenDownTime) -> Option<Date> {
    if fields.iso_week().is_some() && fields.weekday().is_none() {
        fields.set_weekday(Some(Weekday::Sunday));
    }
    if let (Some(year), Some(month), None) = (fields.year(), fields.month(), fields.day()) {
        return Some(Date::new(year, month, 1).ok()?.last_of_month());
    }
    fields.to_date().ok()
}

/// Each text by the first of the formats that reads all of it, or NA.
fn read_each(text: &Robj, formats: &Robj, value: fn(BrokenDownTime) -> Option<f64>) -> Robj {
    respond(|| {
        let (text, formats): (Vec<String>, Vec<String>) = (from_r(text)?, from_r(formats)?);
        let read = |text: &String| {
            let parse = |format: &String| value(BrokenDownTime::parse(format, text).ok()?);
            formats.iter().find_map(parse).unwrap_or(f64::na())
        };
        Ok(text.iter().map(read).collect::<Vec<_>>().into())
    })
}

// Days since 1970.
#[extendr]
fn rust_read_dates(text: Robj, formats: Robj) -> Robj {
    read_each(&text, &formats, |fields| {
        Some(last_day(fields)?.duration_since(date(1970, 1, 1)).as_secs_f64() / SECONDS_PER_DAY)
    })
}

// Days since midnight.
#[extendr]
fn rust_read_clocks(text: Robj, formats: Robj) -> Robj {
    read_each(&text, &formats, |fields| {
        let elapsed = fields.to_time().ok()?.duration_since(jiff::civil::Time::midnight());
        Some(elapsed.as_secs_f64() / SECONDS_PER_DAY)
    })
}

// Days ahead of UTC.
#[extendr]
fn rust_read_offsets(text: Robj, formats: Robj) -> Robj {
    read_each(&text, &formats, |fields| {
        Some(f64::from(fields.offset()?.seconds()) / SECONDS_PER_DAY)
    })
}

extendr_module! {
    mod dates;
    fn rust_read_dates;
    fn rust_read_clocks;
    fn rust_read_offsets;
}
