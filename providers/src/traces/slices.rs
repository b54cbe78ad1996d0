//! A sample of a window that holds both its past and its last minutes, from a search that favours one end or neither.

use chrono::TimeDelta;
use futures_util::future::join_all;
use sentinel_domain::Window;

use super::store::{Haul, Page, Store};
use crate::source::Answer;

/// How many seconds before the window's end its slices meet. A fault is usually minutes old, and so may the service be.
const AGES: [i64; 6] = [10, 30, 60, 120, 240, 480];
/// Searches for the earliest traces, which are the likeliest to be healthy.
const HALVINGS: usize = 2;

/// At most 11 searches.
pub async fn sample<S: Store>(store: &S, label: Option<&str>, window: Window) -> Answer<Haul> {
    let slices = slices(window);
    let mut pages = join_all(slices.iter().map(|slice| store.search(label, *slice, S::PER_SLICE))).await;

    let is_empty = |page: &Answer<Page>| page.as_ref().is_ok_and(Page::is_empty);
    let is_full = |page: &Answer<Page>| page.as_ref().is_ok_and(|page| page.is_full);
    let oldest = slices.iter().zip(&pages).rfind(|(_, page)| !is_empty(page));
    let mut unread = oldest.filter(|(_, page)| is_full(page)).map(|(slice, _)| *slice);
    for _ in 0..HALVINGS {
        let Some(slice) = unread else { break };
        let middle = slice.start + slice.length() / 2;
        let earlier = Window::new(slice.start, middle);
        let page = store.search(label, earlier, S::PER_SLICE).await;
        unread = if is_empty(&page) { Some(Window::new(middle, slice.end)) } else { is_full(&page).then_some(earlier) };
        pages.push(page);
    }

    let is_sample = pages.iter().any(is_full);
    let hauls = join_all(pages.into_iter().map(async |page| store.complete(page?).await)).await;
    Haul::gathered(hauls).map(|haul| Haul { is_sample, ..haul })
}

/// Newest first.
fn slices(window: Window) -> Vec<Window> {
    let length = window.length();
    let mut ages = Vec::from(AGES.map(TimeDelta::seconds));
    ages.extend([TimeDelta::zero(), length / 4, length / 2]);
    ages.retain(|age| *age < length);
    ages.sort_unstable();
    ages.dedup();
    let starts = ages.iter().skip(1).map(|age| window.end - *age).chain([window.start]);
    starts.zip(&ages).map(|(start, age)| Window::new(start, window.end - *age)).collect()
}
