//! The labelled public incidents, through the corpus's own scorer.
