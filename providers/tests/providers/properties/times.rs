//! Times, in every form that is read.

use chrono::{FixedOffset, SubsecRound, Utc};
use proptest::{collection::vec, prelude::*, sample::select};
use sentinel_providers::timestamp::{BadTime, parse_in};

use super::{is_in_range, time};
use crate::generated::{odd_text, odd_time, seeded};

const FORMATS: [&str; 6] = [
    "%Y-%m-%dT%H:%M:%S%.f%:z",
    "%Y-%m-%dt%H:%M:%S%.9f%z",
    " %Y-%m-%d %H:%M:%S%.6f %z\r\n",
    "%Y/%m/%d %H:%M:%S,%6f%:z",
    "%Y-%m-%d %H:%M:%S%.f %z CET",
    "%Y-%m-%d %H:%M:%S%.f UTC%:z",
];

fn nearly_a_time() -> impl Strategy<Value = String> {
    let pieces =
        select(vec!["2026-03-14", "9999/12/31", "T", " ", "14:02", ":60", ".5", "Z", "+01", "-99:99", "e", "17"]);
    let piece =
        prop_oneof![4 => pieces.prop_map(str::to_owned), 1 => odd_time().prop_map(str::to_owned), 1 => odd_text()];
    vec(piece, 1..5).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn an_instant_is_the_same_in_any_zone_and_form(
        time in time(),
        minutes in -720..=840i32,
        format in select(&FORMATS[..]),
    ) {
        let zone = FixedOffset::east_opt(minutes * 60).unwrap();
        let local = time.with_timezone(&zone);
        prop_assert_eq!(parse_in(&local.format(format).to_string(), &Utc), Ok(time));
        prop_assert_eq!(parse_in(&local.naive_local().to_string(), &zone), Ok(time));
    }

    #[test]
    fn an_epoch_time_is_the_same_in_any_unit(time in time()) {
        let (seconds, micros) = (time.timestamp(), time.timestamp_micros());
        let decimal = format!("{seconds}.{:06}", time.timestamp_subsec_micros());
        for (text, digits) in [
            (seconds.to_string(), 0),
            (time.timestamp_millis().to_string(), 3),
            (micros.to_string(), 6),
            (format!("{micros}000"), 6),
            (format!("{:.16E}", micros as f64), 6),
            (decimal.replace('.', ","), 6),
            (decimal, 6),
        ] {
            prop_assert_eq!(parse_in(&text, &Utc), Ok(time.trunc_subsecs(digits)), "{}", text);
        }
    }

    #[test]
    fn whatever_is_taken_for_a_time_is_in_range_and_reads_back(text in nearly_a_time()) {
        if let Ok(time) = parse_in(&text, &Utc) {
            prop_assert!(is_in_range(time));
            prop_assert_eq!(parse_in(&time.to_rfc3339(), &Utc), Ok(time));
        }
    }
}

#[test]
fn rounding_does_not_carry_a_time_out_of_range() {
    assert_eq!(parse_in("2199-12-31T23:59:59.9999999Z", &Utc), Err(BadTime::Year));
}
