//! Tokens and money: what was spent, and what may be.

use std::{fmt, iter::Sum, ops::Add};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Time, figure::count};

const MILLION: u64 = 1_000_000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Spend {
    pub input_tokens: u64,
    pub output_tokens: u64,
    /// Millionths of a dollar, at the configured prices.
    pub micro_dollars: u64,
    /// Those of the tokens that have no configured price, and so are not in the cost.
    pub unpriced_tokens: u64,
    /// Those of the tokens that we counted ourselves, because the provider did not.
    pub estimated_tokens: u64,
}

impl Spend {
    pub fn of(input_tokens: u64, output_tokens: u64, price: Option<Price>) -> Self {
        let spend = Self { input_tokens, output_tokens, ..Self::default() };
        let Some(Price { input, output }) = price else { return Self { unpriced_tokens: spend.tokens(), ..spend } };
        let cost = input_tokens.saturating_mul(input).saturating_add(output_tokens.saturating_mul(output));
        Self { micro_dollars: cost.div_ceil(MILLION), ..spend }
    }

    pub fn estimated(self) -> Self {
        Self { estimated_tokens: self.tokens(), ..self }
    }

    pub fn tokens(&self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl Add for Spend {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            input_tokens: self.input_tokens.saturating_add(other.input_tokens),
            output_tokens: self.output_tokens.saturating_add(other.output_tokens),
            micro_dollars: self.micro_dollars.saturating_add(other.micro_dollars),
            unpriced_tokens: self.unpriced_tokens.saturating_add(other.unpriced_tokens),
            estimated_tokens: self.estimated_tokens.saturating_add(other.estimated_tokens),
        }
    }
}

impl Sum for Spend {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), Self::add)
    }
}

impl fmt::Display for Spend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let about = if self.estimated_tokens > 0 { "about " } else { "" };
        write!(f, "{about}{}", count(self.tokens(), "token"))?;
        let dollars = self.micro_dollars as f64 / MILLION as f64;
        match self.unpriced_tokens {
            0 => write!(f, ", ${dollars:.4}"),
            all if all == self.tokens() => f.write_str(", with no price set"),
            some => write!(f, ", ${dollars:.4} and {} with no price set", count(some, "token")),
        }
    }
}

/// Millionths of a dollar for a million tokens.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Price {
    pub input: u64,
    pub output: u64,
}

/// The caps on one loop.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Allowance {
    pub steps: u32,
    pub tokens: u64,
    pub micro_dollars: u64,
    /// By the real clock.
    pub until: Time,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cost_says_what_it_leaves_out() {
        let priced = Spend::of(2000, 100, Some(Price { input: 3 * MILLION, output: 15 * MILLION }));
        let unpriced = Spend::of(10, 2, None);
        assert_eq!(priced.to_string(), "2,100 tokens, $0.0075");
        assert_eq!(unpriced.estimated().to_string(), "about 12 tokens, with no price set");
        assert_eq!((priced + unpriced).to_string(), "2,112 tokens, $0.0075 and 12 tokens with no price set");
    }
}
