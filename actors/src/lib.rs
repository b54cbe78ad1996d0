//! The supervision tree: who runs what, within which bounds.
