use sentinel_domain::{Digest, approval::Principal};
use sentinel_store::Token;

use crate::support::{Fixture, at};

fn token(name: &str, second: i64) -> Token {
    let approver = Some("PUSER".into());
    Token { name: name.into(), approver, created_at: at(second), created_by: "root".into(), revoked_at: None }
}

#[tokio::test]
async fn a_token_names_its_person_until_revoked_and_its_record_stays() {
    let store = Fixture::new().await;
    let [laptop, phone, other] = ["laptop", "phone", "other"].map(Digest::of_bytes);
    for (digest, token) in [(&phone, token("ana", 3)), (&laptop, token("ana", 1)), (&other, token("bo", 2))] {
        store.add_token(digest, token).await.unwrap();
    }
    let person = |name: &str| Ok(Some(Principal::Person { name: name.into(), approver: Some("PUSER".into()) }));
    assert_eq!(store.principal(&laptop).await, person("ana"));
    assert_eq!(store.principal(&Digest::of_bytes("unknown")).await, Ok(None));

    assert_eq!(store.revoke_tokens(&"ana".into(), at(10)).await, Ok(2));
    assert_eq!(store.revoke_tokens(&"ana".into(), at(20)).await, Ok(0));
    store.add_token(&laptop, token("ana", 30)).await.unwrap_err();
    assert_eq!(store.principal(&laptop).await, Ok(None));
    assert_eq!(store.principal(&other).await, person("bo"));
    let revoked = |second| Token { revoked_at: Some(at(10)), ..token("ana", second) };
    assert_eq!(store.tokens().await, Ok(vec![revoked(1), token("bo", 2), revoked(3)]));
}
