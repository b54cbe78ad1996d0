use sentinel_domain::Digest;
use sentinel_store::{MAX_SIGN_INS, SignedInWith};

use crate::support::{Fixture, at};

#[tokio::test]
async fn a_sign_in_lasts_until_it_expires_or_is_ended() {
    let store = Fixture::new().await;
    let [token, proof] = ["token", "proof"].map(Digest::of_bytes);
    for with in [SignedInWith::PersonalToken(token), SignedInWith::OperatorToken(proof), SignedInWith::Link] {
        let cookie = Digest::of_bytes(format!("{with:?}"));
        store.sign_in(&cookie, with.clone(), at(0), at(10)).await.unwrap();
        assert_eq!(store.signed_in_with(&cookie, at(9)).await, Ok(Some(with)));
        assert_eq!(store.signed_in_with(&cookie, at(10)).await, Ok(None));
        store.sign_out(&cookie).await.unwrap();
        assert_eq!(store.signed_in_with(&cookie, at(9)).await, Ok(None));
    }
}

#[tokio::test]
async fn one_sign_in_too_many_ends_that_tokens_oldest_and_nobody_elses() {
    let store = Fixture::new().await;
    let (cookie, token) = (|number: i64| Digest::of(&number), SignedInWith::PersonalToken(Digest::of_bytes("token")));
    store.sign_in(&cookie(-1), SignedInWith::Link, at(0), at(500)).await.unwrap();
    for number in 0..=MAX_SIGN_INS as i64 {
        store.sign_in(&cookie(number), token.clone(), at(number), at(1000 + number)).await.unwrap();
    }
    for (number, lasts) in [(-1, true), (0, false), (1, true)] {
        assert_eq!(store.signed_in_with(&cookie(number), at(200)).await.unwrap().is_some(), lasts, "{number}");
    }
}
