//! All that several answers held, with each thing once.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use sentinel_domain::{
    Time, Window,
    observation::{LogLine, Observed},
};

use super::asked::{Asked, Said};

/// The questions that were answered.
pub struct Heard<'a>(pub Vec<(&'a Asked, &'a Said)>);

impl<'a> Heard<'a> {
    pub fn all<T: Observed>(&self) -> impl Iterator<Item = &'a T> {
        self.0.iter().flat_map(|(_, said)| said.all().map(Arc::as_ref))
    }

    /// Those with one key, in the order of the keys.
    pub fn grouped<T: Observed, K: Ord>(&self, key: impl Fn(&'a T) -> K) -> BTreeMap<K, Vec<&'a T>> {
        let mut groups: BTreeMap<K, Vec<_>> = BTreeMap::new();
        self.all().for_each(|item| groups.entry(key(item)).or_default().push(item));
        groups
    }

    /// The first with each key, in the order of the keys.
    pub fn distinct<T: Observed, K: Ord>(&self, key: impl Fn(&'a T) -> K) -> Vec<&'a T> {
        self.grouped(key).into_values().filter_map(|group| group.first().copied()).collect()
    }

    /// A program may log the same line twice, so each is there as often as in the answer that has it most.
    pub fn lines(&self) -> Vec<&'a LogLine> {
        let (mut lines, mut most) = (Vec::new(), HashMap::new());
        for (_, said) in &self.0 {
            let mut seen = HashMap::new();
            for line in said.all::<LogLine>() {
                let key = (line.time, &line.service, &line.instance, line.previous, &line.message, &line.span_id);
                let (seen, most) = (seen.entry(key).or_insert(0), most.entry(key).or_insert(0));
                *seen += 1;
                if seen > most {
                    *most = *seen;
                    lines.push(line.as_ref());
                }
            }
        }
        lines.sort_by_key(|line| line.time);
        lines
    }
}

/// One series from several readings of it. A source thins a longer window, and an average among the samples that it
/// stands for would be noise. So the finest reading is kept whole, and each other adds only what lies outside.
pub fn samples<S: Copy>(mut readings: Vec<&[S]>, time: fn(&S) -> Time) -> Vec<S> {
    let span = |samples: &[S]| Some(Window::new(time(samples.first()?), time(samples.last()?)));
    readings.sort_by_key(|samples| {
        let steps = i64::try_from(samples.len()).unwrap_or(i64::MAX) - 1;
        let step = span(samples).and_then(|span| span.length().num_seconds().checked_div(steps));
        (step.unwrap_or(i64::MAX), Reverse(samples.len()))
    });
    let (mut merged, mut covered) = (BTreeMap::new(), Vec::<Window>::new());
    for samples in readings {
        let outside = samples.iter().filter(|sample| !covered.iter().any(|span| span.contains(time(sample))));
        merged.extend(outside.map(|sample| (time(sample), *sample)));
        covered.extend(span(samples));
    }
    merged.into_values().collect()
}
