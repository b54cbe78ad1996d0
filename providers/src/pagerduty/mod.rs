//! PagerDuty, which owns Incidents and knows who is on call.

pub mod webhook;
