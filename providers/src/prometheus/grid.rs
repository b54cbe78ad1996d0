//! The instants at which a query is evaluated.

use sentinel_domain::Window;

/// Steps are few and round, so that two questions about one incident mostly get the same samples.
const STEPS: [i64; 12] = [5, 10, 15, 20, 30, 60, 120, 180, 300, 600, 1200, 1800];
/// An hour at 5 s, and a little more.
const MOST_POINTS: usize = 780;
const FEWEST_POINTS: usize = 60;
/// At about 40 bytes each, they stay within a reply's limit.
const MOST_IN_A_REPLY: usize = 300_000;
/// Series times points: what a server can work through within the deadline.
const MOST_WORK: usize = 10_000_000;

/// In epoch seconds. It ends with the window, so its last point is the newest that there can be.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Grid {
    pub start: i64,
    pub end: i64,
    pub step: i64,
    /// How far back a rate looks: the step, and the scrape that came before it. With more overlap than that, one slow
    /// scrape would look like a level that is held.
    pub range: i64,
}

/// What a query reads and gives, in series.
#[derive(Debug, Clone, Copy)]
pub struct Size {
    pub read: usize,
    pub given: usize,
}

impl Grid {
    /// As fine as the scrape interval and the size allow.
    pub fn fitting(window: Window, interval: i64, size: Size) -> Self {
        let room = (MOST_IN_A_REPLY / size.given.max(1)).min(MOST_WORK / size.read.max(1));
        let points = room.clamp(FEWEST_POINTS, MOST_POINTS) as i64;
        let least = (2 * interval).max((window.length().num_seconds() + points - 1) / points);
        Self::by(STEPS.into_iter().find(|step| *step >= least).unwrap_or(least), window, interval)
    }

    /// The team's step, unless the window is too long for it.
    pub fn chosen(step: i64, window: Window, interval: i64) -> Self {
        let multiple = 1 + window.length().num_seconds() / (step * 4 * MOST_POINTS as i64);
        Self::by(step * multiple, window, interval)
    }

    /// A dozen looks, to see what there is.
    pub fn sparse(window: Window) -> Self {
        Self::by((window.length().num_seconds() / 12).max(1), window, 0)
    }

    fn by(step: i64, window: Window, interval: i64) -> Self {
        let end = window.end.timestamp();
        let start = end - (end - window.start.timestamp()).max(0) / step * step;
        Self { start, end, step, range: step.max(2 * interval) + interval }
    }
}

#[cfg(test)]
mod tests {
    use chrono::{DateTime, TimeDelta};

    use super::*;

    #[test]
    fn the_step_follows_the_scrapes_and_grows_with_the_window_and_the_fleet() {
        let end = DateTime::from_timestamp(1_700_000_003, 5).unwrap();
        for (minutes, interval, read, given, step, range) in [
            (61, 1, 10, 2, 5, 6),
            (61, 15, 10, 2, 30, 45),
            (61, 60, 10, 2, 120, 180),
            (1441, 15, 10, 2, 120, 135),
            (1441, 15, 10, 3000, 1200, 1215),
            (61, 15, 9_000_000, 2, 120, 135),
        ] {
            let window = Window::new(end - TimeDelta::minutes(minutes), end);
            let grid = Grid::fitting(window, interval, Size { read, given });
            assert_eq!((grid.step, grid.range, grid.end), (step, range, 1_700_000_003));
            assert!(
                (0..step).contains(&(grid.start - window.start.timestamp())) && (grid.end - grid.start) % step == 0
            );
        }
    }
}
