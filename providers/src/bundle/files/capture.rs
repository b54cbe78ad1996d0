//! `capture.json` and `answers.jsonl`, which `sentinel capture` writes.

use std::{collections::HashMap, sync::Arc};

use sentinel_domain::{
    catalogue::{Catalogue, Entry},
    observation::Observation,
};
use serde_json::Value;

use crate::{
    bundle::{
        BundleError,
        error::Flaw,
        limits::MAX_QUESTIONS,
        loader::Loader,
        read::{Lines, json},
    },
    capture::{ANSWERS_FILE, Captured, MANIFEST_FILE, Manifest, plain::Plain},
    timestamp,
};

pub(in crate::bundle) fn load(loader: &mut Loader<'_>) -> Result<Option<Arc<Captured>>, BundleError> {
    let Some(captured) = loader.read(MANIFEST_FILE, manifest)? else { return Ok(None) };
    Ok(Some(Arc::new(Captured { answers: loader.read(ANSWERS_FILE, answers)?, ..captured })))
}

fn manifest(lines: &mut Lines<'_>) -> Result<Captured, Flaw> {
    let Manifest { outlook, background, services, questions } = json::document(lines)?;
    timestamp::parse(&outlook.until.to_rfc3339()).map_err(|problem| Flaw::of_file(format!("\"until\" {problem}")))?;
    if questions.len() > MAX_QUESTIONS {
        return Err(Flaw::of_file(format!("it has more than the limit of {MAX_QUESTIONS} questions")));
    }
    let entries = services.into_iter().map(|it| Entry { priority: it.priority, ..Entry::named(it.name) });
    let catalogue = Catalogue::new(Catalogue::default().environment().clone(), entries.collect());
    let catalogue = Arc::new(catalogue.map_err(|error| Flaw::of_file(error.to_string()))?);
    Ok(Captured { outlook, background, catalogue, outcomes: questions, answers: None })
}

fn answers(lines: &mut Lines<'_>) -> Result<HashMap<u64, Vec<Observation>>, Flaw> {
    let mut answers: HashMap<_, Vec<_>> = HashMap::new();
    json::objects(lines, |line, text| {
        let row: Value = json::parse(line, text)?;
        let (number, item) = row["answer"].as_u64().zip(Observation::read(&row).filter(is_sound)).ok_or_else(|| {
            Flaw::at(line, "this is not a row as `sentinel capture` writes it; restore it, or remove the line")
        })?;
        answers.entry(number).or_default().push(item);
        Ok(())
    })?;
    Ok(answers)
}

/// The analysis relies on the order of a series, which an edit by hand could upset.
fn is_sound(item: &Observation) -> bool {
    let Observation::Series(series) = item else { return true };
    !series.samples.is_empty() && series.samples.is_sorted_by_key(|sample| sample.time)
}
