//! Pure functions from observations to Findings, and from Findings to suspects and confidence.
