//! The Investigation as a pure state machine.
