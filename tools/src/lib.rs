//! The Tool Registry: typed contracts, scoped handles and tool bodies.
