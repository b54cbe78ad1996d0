use futures_util::future::join_all;
use sentinel_domain::conclusion::Subject;
use sentinel_store::{MAX_PAGE, MAX_SEARCHED, Page, Selection};

use crate::support::{Fixture, incident};

fn words(search: &str) -> Selection {
    Selection { search: search.into(), ..Selection::default() }
}

fn ids(page: &Page) -> Vec<&str> {
    page.investigations.iter().map(|it| it.id.as_str()).collect()
}

#[tokio::test]
async fn a_search_finds_every_word_as_it_was_typed_in_any_case() {
    let store = Fixture::new().await;
    for (second, (name, title)) in
        (0..).zip([("Q1", "ÜBER 100% \"full\""), ("Q2", r"C:\disk_a is full"), ("Q3", "Slow")])
    {
        let mut admission = incident(name, second);
        admission.summary.title = title.into();
        admission.summary.service = (name == "Q3").then(|| "Checkout".into());
        admission.summary.cause = (name == "Q3").then(|| Subject::Node("worker-7".into()));
        store.admit(admission).await.unwrap();
    }
    for (search, found) in [
        ("FULL", &["Q2", "Q1"][..]),
        (" full\u{a0}über ", &["Q1"]),
        ("%", &["Q1"]),
        ("_", &["Q2"]),
        ("\"full\"", &["Q1"]),
        (r":\d", &["Q2"]),
        ("q2", &["Q2"]),
        ("checkout worker", &["Q3"]),
        ("slow full", &[]),
        // The names and values of the stored summary's other fields.
        ("title", &[]),
        ("running", &[]),
        ("\0", &[]),
    ] {
        assert_eq!(ids(&store.list(&words(search), None, 10).await.unwrap()), found, "{search}");
    }
}

#[tokio::test]
async fn a_search_that_stops_at_its_limit_goes_on_from_there() {
    let store = Fixture::new().await;
    store.admit(incident("needle", 0)).await.unwrap();
    for thousand in 0..MAX_SEARCHED / MAX_PAGE {
        let admit = |number| store.admit(incident(&format!("hay-{thousand}-{number}"), 1));
        assert!(join_all((0..MAX_PAGE).map(admit)).await.iter().all(Result::is_ok));
    }
    let first = store.list(&words("needle"), None, 10).await.unwrap();
    assert!(first.investigations.is_empty());
    let second = store.list(&words("needle"), Some(&first.next_cursor.unwrap()), 10).await.unwrap();
    assert_eq!((ids(&second), &second.next_cursor), (vec!["needle"], &None));
}

#[tokio::test]
async fn the_pages_of_several_stores_merge_with_nothing_lost_or_repeated() {
    let stores = [Fixture::new().await, Fixture::new().await];
    for (second, (name, store)) in (0..).zip([("a", 1), ("b", 0), ("c", 0), ("d", 0), ("e", 1)]) {
        stores[store].admit(incident(name, second)).await.unwrap();
    }
    let (all, mut seen, mut cursor) = (Selection::default(), Vec::new(), None::<String>);
    while seen.is_empty() || cursor.is_some() {
        let pages = join_all(stores.iter().map(|store| store.list(&all, cursor.as_deref(), 2))).await;
        let page = Page::merged(pages.into_iter().map(Result::unwrap).collect(), 2);
        seen.push(ids(&page).concat());
        cursor = page.next_cursor;
    }
    assert_eq!(seen, ["ed", "cb", "a"]);
}
