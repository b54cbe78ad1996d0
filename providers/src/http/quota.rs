//! The vendor's quota, which others in the account need too, above all during an incident.

use std::time::Duration;

use tokio::time::Instant;

use super::response::LONGEST_PAUSE;
use crate::gate::Budget;

const SPENT: &str = "our share of its quota is spent";

/// What one reply says of the quota that its request came out of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Allowance {
    pub limit: u64,
    pub remaining: u64,
    pub resets_in: Duration,
}

/// The part of a quota that SENTINEL may use, in percent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(try_from = "u64")]
pub struct Share(u64);

impl Default for Share {
    fn default() -> Self {
        Self(50)
    }
}

impl Share {
    pub(crate) fn of(self, limit: u64) -> u64 {
        limit.saturating_mul(self.0) / 100
    }
}

impl TryFrom<u64> for Share {
    type Error = &'static str;

    fn try_from(percent: u64) -> Result<Self, Self::Error> {
        if (1..=100).contains(&percent) { Ok(Self(percent)) } else { Err("a share is from 1 to 100 percent") }
    }
}

/// Why a request is not sent, and for how long.
pub(super) struct Held {
    pub why: &'static str,
    pub pause: Duration,
}

/// Counts our own requests within the vendor's window.
pub(super) struct Quota {
    share: Share,
    /// The limit and its period for a window that no reply has described yet: by the vendor's documentation at first,
    /// and then as the last window had them.
    expected: Option<(u64, Duration)>,
    window: Option<Window>,
    used: u64,
    barred_until: Option<Instant>,
    /// By the cluster's count: for ordinary requests, and for reserved ones.
    spent_until: [Option<Instant>; 2],
}

struct Window {
    limit: u64,
    ends: Instant,
    /// What the whole account has left, once a reply has said so.
    remaining: Option<u64>,
}

impl Quota {
    pub fn new(share: Share, documented: Option<(u64, Duration)>) -> Self {
        Self { share, expected: documented, window: None, used: 0, barred_until: None, spent_until: [None; 2] }
    }

    pub fn check(&mut self, reserved: bool) -> Result<(), Held> {
        let now = Instant::now();
        if let Some(until) = self.barred_until.filter(|until| *until > now) {
            return Err(Held { why: "its rate limit is reached", pause: until - now });
        }
        if let Some(until) = self.spent_until[usize::from(reserved)].filter(|until| *until > now) {
            return Err(Held { why: SPENT, pause: until - now });
        }
        if self.window.as_ref().is_none_or(|window| window.ends <= now) {
            let was_counting = self.window.is_some();
            self.window = self.expected.map(|(limit, period)| Window { limit, ends: now + period, remaining: None });
            self.used = if was_counting { 0 } else { self.used };
        }
        match self.window {
            Some(Window { limit, ends, .. }) if self.used >= self.ours(limit, reserved) => {
                Err(Held { why: SPENT, pause: ends - now })
            }
            _ => Ok(()),
        }
    }

    /// Ordinary reads leave a tenth of the share to the `reserved` requests that an approval needs.
    fn ours(&self, limit: u64, reserved: bool) -> u64 {
        let ours = self.share.of(limit).max(1);
        if reserved { ours } else { ours - ours / 10 }
    }

    pub fn room(&mut self, by: Instant) -> u64 {
        match (self.check(false), &self.window) {
            (Err(held), _) if Instant::now() + held.pause > by => 0,
            (_, None) => u64::MAX,
            (Err(_), Some(window)) => self.ours(window.limit, false),
            (Ok(()), Some(window)) => {
                self.ours(window.limit, false).saturating_sub(self.used).min(window.remaining.unwrap_or(u64::MAX))
            }
        }
    }

    /// Gives the budget that other nodes draw on too, once the quota is known.
    pub fn take(&mut self, reserved: bool) -> Result<Option<Budget>, Held> {
        self.check(reserved)?;
        self.used += 1;
        Ok(self.window.as_ref().map(|window| Budget {
            name: "quota".into(),
            most: self.ours(window.limit, reserved),
            period: window.ends.saturating_duration_since(Instant::now()),
        }))
    }

    /// The nodes together have used up the share, so the request that was taken is not sent.
    pub fn spent_elsewhere(&mut self, reserved: bool, pause: Duration) -> Held {
        self.used = self.used.saturating_sub(1);
        self.spent_until[usize::from(reserved)] = Some(Instant::now() + pause);
        Held { why: SPENT, pause }
    }

    pub fn learn(&mut self, Allowance { limit, remaining, resets_in }: Allowance) {
        let period = resets_in.min(LONGEST_PAUSE);
        let ends = Instant::now() + period;
        let ends = match &self.window {
            // A window that slides reports a later end each time, and would then never end.
            Some(window) if window.remaining.is_some() => window.ends.min(ends),
            _ => {
                self.used = self.used.min(limit.saturating_sub(remaining).max(1));
                self.expected = Some((limit, period.max(Duration::from_secs(1))));
                ends
            }
        };
        self.window = Some(Window { limit, ends, remaining: Some(remaining) });
        if remaining == 0 {
            self.bar(resets_in);
        }
    }

    pub fn bar(&mut self, pause: Duration) {
        self.barred_until = self.barred_until.max(Some(Instant::now() + pause.min(LONGEST_PAUSE)));
    }
}
