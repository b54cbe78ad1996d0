//! Groups lines into templates, after Drain (He, Zhu, Zheng and Lyu, ICWS 2017): lines of one length and first word
//! join a template when most of their words agree.

use std::{cmp::Reverse, collections::BTreeMap};

use sentinel_domain::Time;

use super::{
    frame::Place,
    line::{Level, WILDCARD},
};
use crate::coverage::Split;

/// The share of a line's fixed words that must agree with a template's.
const SIMILARITY: f64 = 0.7;
/// Bounds the comparisons for one line. Past it, a line joins the nearest template.
const MOST_PER_LEAF: usize = 32;

#[derive(Debug, Clone, Default)]
pub struct Tally<'a> {
    pub lines: Split<u64>,
    /// The first line during the fault.
    pub first_seen: Option<Time>,
    /// Of those that its errors name during the fault, the first in order.
    pub place: Option<Place<'a>>,
    /// Whether lines like these were left unread before the fault.
    pub is_past_sampled: bool,
}

impl Tally<'_> {
    pub fn add(&mut self, other: &Self) {
        self.lines.before += other.lines.before;
        self.lines.during += other.lines.during;
        self.first_seen = self.first_seen.into_iter().chain(other.first_seen).min();
        self.place = self.place.into_iter().chain(other.place).min();
        self.is_past_sampled |= other.is_past_sampled;
    }
}

pub struct Template<'a> {
    pub level: Level,
    pub words: Vec<&'a str>,
    pub tally: Tally<'a>,
}

/// Takes each distinct masked line once, the commonest first, so that the order of the input cannot matter.
pub fn templates<'a>(lines: &'a BTreeMap<(Level, String), Tally<'a>>) -> Vec<Template<'a>> {
    let mut lines: Vec<_> = lines.iter().collect();
    lines.sort_by_key(|(_, tally)| Reverse(tally.lines.before + tally.lines.during));

    let mut leaves: BTreeMap<(Level, usize, &str), Vec<Template<'_>>> = BTreeMap::new();
    for ((level, text), tally) in lines {
        let words: Vec<&str> = text.split(' ').collect();
        let first = words.iter().copied().find(|word| !word.contains(WILDCARD)).unwrap_or_default();
        let leaf = leaves.entry((*level, words.len(), first)).or_default();
        let is_full = leaf.len() >= MOST_PER_LEAF;
        let scored = leaf.iter_mut().map(|template| (similarity(&template.words, &words), template));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(share, _)| is_full || *share >= SIMILARITY) {
            Some((_, template)) => {
                for (known, _) in template.words.iter_mut().zip(&words).filter(|(known, word)| known != word) {
                    *known = WILDCARD;
                }
                template.tally.add(tally);
            }
            None => leaf.push(Template { level: *level, words, tally: tally.clone() }),
        }
    }
    leaves.into_values().flatten().collect()
}

fn similarity(template: &[&str], words: &[&str]) -> f64 {
    let fixed = template.iter().zip(words).filter(|(_, word)| !word.contains(WILDCARD));
    let (agree, all) =
        fixed.fold((0.0, 0.0), |(agree, all), (known, word)| (agree + f64::from(known == word), all + 1.0));
    if all == 0.0 { 1.0 } else { agree / all }
}
