//! Tests of `pagerduty`.
