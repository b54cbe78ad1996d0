//! Picks one source of a kind out of the providers that have it.

use std::fmt::Debug;

use crate::fault::Fault;

/// The one that `[sources]` names under `key`, or else the first that is configured. A choice that is not among the
/// candidates stands for doing without.
pub fn choose<C: Debug + PartialEq, S>(
    key: &str,
    choice: Option<C>,
    candidates: impl IntoIterator<Item = (C, Option<S>)>,
) -> Result<Option<S>, Fault> {
    let Some(choice) = choice else { return Ok(candidates.into_iter().find_map(|(_, source)| source)) };
    match candidates.into_iter().find(|(candidate, _)| *candidate == choice) {
        Some((_, None)) => {
            let name = format!("{choice:?}").to_lowercase();
            Err(Fault::unusable(format!("[sources] takes {key} from {name}, which is not configured")))
        }
        found => Ok(found.and_then(|(_, source)| source)),
    }
}
