//! Limits that all nodes count against, by the server's clock.

use std::{num::NonZeroU32, sync::LazyLock, time::Duration};

use redis::Script;

use super::Redis;

/// The generic cell rate algorithm, in microseconds. The key holds when the bucket will be full again.
static RESERVE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local time = redis.call('TIME')
         local now = time[1] * 1000000 + time[2]
         local step = 1000000 / tonumber(ARGV[1])
         local burst = 1000000 - step
         local full = tonumber(redis.call('GET', KEYS[1])) or now
         -- Only a clock that was set back puts it this far ahead.
         if full > now + 120000000 then full = now + burst end
         full = math.max(full, now + burst * tonumber(ARGV[2]))
         local after = math.ceil(full + step)
         redis.call('SET', KEYS[1], string.format('%.0f', after), 'PX', math.ceil((after - now) / 1000))
         return math.ceil(math.max(0, full - burst - now))",
    )
});

/// A counter that lasts for one period. It answers with the milliseconds until there is room.
static DRAW: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if (tonumber(redis.call('GET', KEYS[1])) or 0) >= tonumber(ARGV[1]) then
             return math.max(1, redis.call('PTTL', KEYS[1]))
         end
         if redis.call('INCR', KEYS[1]) == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
         return 0",
    )
});

impl Redis {
    /// Takes the next free turn at `rate` a second, and gives the wait for it. A second's worth may go at once, unless
    /// the caller `has_spent_burst` elsewhere.
    pub async fn reserve(&self, limit: &str, rate: NonZeroU32, has_spent_burst: bool) -> Option<Duration> {
        let mut call = RESERVE.key(format!("sentinel:rate:{limit}"));
        call.arg(rate.get()).arg(u8::from(has_spent_burst));
        self.ask(async |mut redis| call.invoke_async(&mut redis).await).await.map(Duration::from_micros)
    }

    /// Counts one of the `most` that a period allows, or gives the wait until the next period.
    pub async fn draw(&self, budget: &str, most: u64, period: Duration) -> Option<Result<(), Duration>> {
        let mut call = DRAW.key(format!("sentinel:budget:{budget}"));
        call.arg(most).arg(u64::try_from(period.as_millis()).unwrap_or(u64::MAX).max(1));
        let wait: u64 = self.ask(async |mut redis| call.invoke_async(&mut redis).await).await?;
        Some(if wait == 0 { Ok(()) } else { Err(Duration::from_millis(wait)) })
    }
}
