//! What became of the failures in one run of a container: which it got over, and which it ended with.

use std::collections::{BTreeMap, BTreeSet};

use super::{account::Account, event::Event, line::Level};

/// A process may log this many events while it shuts down.
const MOST_AFTER_LAST_WORDS: usize = 12;
/// A failure that comes back after more successes than this is not mended by them.
const MOST_RECOVERIES: usize = 2;

/// Sets aside each failure that success followed, as it does the retries of a start-up.
pub fn set_aside_overcome(events: &mut [Event<'_>]) {
    let Some(last_success) = events.iter().rposition(|event| event.is_success) else { return };
    let earlier = &mut events[..last_success];
    let mut spells: BTreeMap<Account, BTreeSet<usize>> = BTreeMap::new();
    for (spell, events) in earlier.split(|event| event.is_success).enumerate() {
        for account in events.iter().filter_map(|event| event.account.as_ref()) {
            spells.entry(account.in_general()).or_default().insert(spell);
        }
    }
    for account in earlier.iter_mut().filter_map(|event| event.account.as_mut()) {
        if spells.get(&account.in_general()).is_some_and(|spells| spells.len() <= MOST_RECOVERIES) {
            *account = Account::Aside;
        }
    }
}

/// Whether success is the last thing of note.
pub fn ends_well(events: &[Event<'_>]) -> bool {
    events.iter().rfind(|event| event.is_success || event.level == Level::Error).is_some_and(|event| event.is_success)
}

/// The index of the error that the run ends with. A bare "exiting" after it is passed over, but not another stack trace.
pub fn last_words(events: &[Event<'_>]) -> Option<usize> {
    let ending =
        || events.iter().enumerate().rev().take(MOST_AFTER_LAST_WORDS + 1).take_while(|(_, it)| !it.is_success);
    let is_telling = |event: &Event<'_>| match &event.account {
        Some(account) => *account != Account::Aside,
        None => event.has_trace && event.level == Level::Error,
    };
    let bare = || ending().find(|(_, event)| event.level == Level::Error && event.account.is_none());
    ending().find(|(_, event)| is_telling(event)).or_else(bare).map(|(index, _)| index)
}
