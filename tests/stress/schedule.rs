//! All that a seed decides. Every schedule has every kind of fault; their order, targets and lengths differ.

use std::{fmt, time::Duration};

use fastrand::Rng;

use crate::{INCIDENTS, NODES};

/// The Incidents begin at even intervals over this long.
const STORM: Duration = Duration::from_secs(75);
const COPIES: usize = 3;

#[derive(Debug, PartialEq)]
pub struct Schedule {
    /// In the order of their times.
    pub deliveries: Vec<Delivery>,
    /// These three run side by side. PostgreSQL is among the nodes, so that it is up while work moves.
    pub nodes: Vec<Step<NodeFault>>,
    pub redis: Vec<Step<RedisFault>>,
    pub vendors: Vec<Step<VendorFault>>,
}

#[derive(Debug, PartialEq)]
pub struct Delivery {
    pub at: Duration,
    pub incident: usize,
    pub node: usize,
}

#[derive(Debug, PartialEq)]
pub struct Step<Fault> {
    /// From the end of the step before.
    pub after: Duration,
    pub fault: Fault,
    /// A node's fault lasts until its work has moved, and then this much longer.
    pub lasts: Duration,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NodeFault {
    Kill(usize),
    Pause(usize),
    CrashPostgres,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum RedisFault {
    Flush,
    Restart,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum VendorFault {
    Hang(&'static str),
    Fail(&'static str),
}

impl Schedule {
    pub fn of(seed: u64) -> Self {
        use {NodeFault::*, RedisFault::*, VendorFault::*};

        let rng = &mut Rng::with_seed(seed);
        let mut deliveries = Vec::new();
        for incident in 0..INCIDENTS {
            let first = STORM * incident as u32 / INCIDENTS as u32;
            for copy in 0..COPIES {
                // Half of the copies race the first.
                let later = if copy == 0 || rng.bool() { Duration::ZERO } else { millis(rng, 0..10_000) };
                deliveries.push(Delivery { at: first + later, incident, node: rng.usize(..NODES) });
            }
        }
        deliveries.sort_by_key(|delivery| delivery.at);

        let mut nodes = vec![CrashPostgres; 2];
        for _ in 0..3 {
            nodes.extend([Kill(rng.usize(..NODES)), Pause(rng.usize(..NODES))]);
        }
        let vendors = ["pagerduty", "datadog", "github", "slack"].map(|vendor| [Hang(vendor), Fail(vendor)]).concat();
        Self {
            deliveries,
            nodes: steps(rng, nodes, 3000..8000, 500..4000),
            redis: steps(rng, vec![Flush, Flush, Restart, Restart], 10_000..25_000, 2000..10_000),
            vendors: steps(rng, vendors, 2000..8000, 2000..10_000),
        }
    }
}

type Millis = std::ops::Range<u64>;

fn millis(rng: &mut Rng, range: Millis) -> Duration {
    Duration::from_millis(rng.u64(range))
}

fn steps<Fault>(rng: &mut Rng, mut faults: Vec<Fault>, after: Millis, lasts: Millis) -> Vec<Step<Fault>> {
    rng.shuffle(&mut faults);
    let step = |fault| Step { after: millis(rng, after.clone()), fault, lasts: millis(rng, lasts.clone()) };
    faults.into_iter().map(step).collect()
}

impl fmt::Display for Schedule {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:.1?}\n{:.1?}\n{:.1?}", self.nodes, self.redis, self.vendors)
    }
}

#[test]
fn a_seed_gives_one_schedule_and_another_seed_another() {
    assert_eq!(Schedule::of(7), Schedule::of(7));
    let (one, other) = (Schedule::of(7), Schedule::of(8));
    assert!(one.nodes != other.nodes && one.redis != other.redis && one.deliveries != other.deliveries);
}
