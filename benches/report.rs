//! What a benchmark prints.

/// One measure against its goal.
pub struct Row {
    pub measure: String,
    pub goal: String,
    pub measured: String,
    pub holds: bool,
}

impl Row {
    pub fn new(measure: impl Into<String>, goal: impl Into<String>, measured: impl Into<String>, holds: bool) -> Self {
        Self { measure: measure.into(), goal: goal.into(), measured: measured.into(), holds }
    }
}

pub fn print(rows: &[Row]) {
    println!("\n| measure | goal | measured | holds |\n|---|---|---|---|");
    for Row { measure, goal, measured, holds } in rows {
        println!("| {measure} | {goal} | {measured} | {} |", if *holds { "yes" } else { "NO" });
    }
}
