//! Events, inbox, timers, locks and projections.
