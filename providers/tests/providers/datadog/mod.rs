//! Tests of `datadog`.
