//! The vendor's quota, which others in the account need too, above all during an incident.

use std::time::Duration;

use tokio::time::Instant;

use super::response::LONGEST_PAUSE;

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
    /// The limit and its period by the vendor's documentation, for replies that do not give them.
    documented: Option<(u64, Duration)>,
    window: Option<Window>,
    used: u64,
    barred_until: Option<Instant>,
}

struct Window {
    limit: u64,
    ends: Instant,
}

impl Quota {
    pub fn new(share: Share, documented: Option<(u64, Duration)>) -> Self {
        Self { share, documented, window: None, used: 0, barred_until: None }
    }

    /// Ordinary reads leave a tenth of the share to the `reserved` requests that an approval needs.
    pub fn check(&mut self, reserved: bool) -> Result<(), Held> {
        let now = Instant::now();
        if let Some(until) = self.barred_until.filter(|until| *until > now) {
            return Err(Held { why: "its rate limit is reached", pause: until - now });
        }
        if self.window.as_ref().is_none_or(|window| window.ends <= now) {
            let was_counting = self.window.is_some();
            self.window = self.documented.map(|(limit, period)| Window { limit, ends: now + period });
            self.used = if was_counting { 0 } else { self.used };
        }
        let Some(Window { limit, ends }) = self.window else { return Ok(()) };
        let ours = (limit.saturating_mul(self.share.0) / 100).max(1);
        if self.used < if reserved { ours } else { ours - ours / 10 } {
            return Ok(());
        }
        Err(Held { why: "our share of its quota is spent", pause: ends - now })
    }

    pub fn take(&mut self, reserved: bool) -> Result<(), Held> {
        self.check(reserved).map(|()| self.used += 1)
    }

    pub fn learn(&mut self, Allowance { limit, remaining, resets_in }: Allowance) {
        // A window that slides reports a later end each time, and would then never end.
        let ends = Instant::now() + resets_in.min(LONGEST_PAUSE);
        if self.window.is_none() {
            self.used = self.used.min(limit.saturating_sub(remaining).max(1));
        }
        self.window = Some(Window { limit, ends: self.window.as_ref().map_or(ends, |window| window.ends.min(ends)) });
        if remaining == 0 {
            self.bar(resets_in);
        }
    }

    pub fn bar(&mut self, pause: Duration) {
        self.barred_until = self.barred_until.max(Some(Instant::now() + pause.min(LONGEST_PAUSE)));
    }
}
