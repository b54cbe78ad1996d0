//! Groups lines into templates, after Drain (He, Zhu, Zheng and Lyu, ICWS 2017): lines of one length and first word
//! join a template when most of their words agree.

use std::{cmp::Reverse, collections::BTreeMap};

use super::{
    account::Account,
    line::{Level, WILDCARD},
    tally::{Class, Tally},
};

/// The share of a line's fixed words that must agree with a template's.
const SIMILARITY: f64 = 0.7;
/// Bounds the comparisons for one line. Past it, a line joins the nearest template.
const MOST_PER_LEAF: usize = 32;

pub struct Template<'a> {
    pub level: Level,
    pub account: Option<&'a Account>,
    pub words: Vec<&'a str>,
    pub tally: Tally<'a>,
}

/// Takes each distinct masked line once, the commonest first, so that the order of the input cannot matter.
pub fn templates<'a>(lines: &'a BTreeMap<(Class, String), Tally<'a>>) -> Vec<Template<'a>> {
    let mut lines: Vec<_> = lines.iter().collect();
    lines.sort_by_key(|(_, tally)| Reverse(tally.lines.before + tally.lines.during));

    let mut leaves: BTreeMap<(&Class, usize, &str), Vec<Template<'_>>> = BTreeMap::new();
    for ((class, text), tally) in lines {
        let words: Vec<&str> = text.split(' ').collect();
        let first = words.iter().copied().find(|word| !word.contains(WILDCARD)).unwrap_or_default();
        let leaf = leaves.entry((class, words.len(), first)).or_default();
        let is_full = leaf.len() >= MOST_PER_LEAF;
        let scored = leaf.iter_mut().map(|template| (similarity(&template.words, &words), template));
        match scored.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(share, _)| is_full || *share >= SIMILARITY) {
            Some((_, template)) => {
                for (known, _) in template.words.iter_mut().zip(&words).filter(|(known, word)| known != word) {
                    *known = WILDCARD;
                }
                template.tally.add(tally);
            }
            None => leaf.push(Template { level: class.0, account: class.1.as_ref(), words, tally: tally.clone() }),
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
