//! A signature passes for exactly the secret, the body and the time that it was made of.

use hmac::{Hmac, KeyInit, Mac};
use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use sentinel_providers::{alerts::grafana, github, pagerduty, slack::interaction};
use sha2::Sha256;

use crate::{generated::seeded, support::at};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Sender {
    PagerDuty,
    GitHub,
    Slack,
    Grafana,
    GrafanaWithTime,
}
use Sender::*;

impl Sender {
    /// As its documentation has it. `sent` is in seconds from now.
    fn sign(self, secret: &str, sent: i64, body: &[u8]) -> String {
        let sent = at(sent).timestamp();
        let (scheme, start) = match self {
            PagerDuty => ("v1=", String::new()),
            GitHub => ("sha256=", String::new()),
            Slack => ("v0=", format!("v0:{sent}:")),
            Grafana => ("", String::new()),
            GrafanaWithTime => ("", format!("{sent}:")),
        };
        let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).unwrap().chain_update(start).chain_update(body);
        format!("{scheme}{}", hex::encode(mac.finalize().into_bytes()))
    }

    fn passes(self, secret: &str, sent: i64, body: &[u8], header: &str) -> bool {
        let (secret, sent) = (secret.into(), at(sent).timestamp().to_string());
        match self {
            PagerDuty => pagerduty::webhook::verify(&secret, Some(header), body).is_ok(),
            GitHub => github::webhook::verify(&secret, Some(header), body).is_ok(),
            Slack => interaction::verify(&secret, Some(&sent), Some(header), body, at(0)).is_ok(),
            Grafana => grafana::verify(&secret, header, None, body, at(0)).is_ok(),
            GrafanaWithTime => grafana::verify(&secret, header, Some(&sent), body, at(0)).is_ok(),
        }
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn any_change_fails_a_signature(
        sender in select(vec![PagerDuty, GitHub, Slack, Grafana, GrafanaWithTime]),
        secret in "[ -~é]{1,100}",
        sent in -300..=300i64,
        body in vec(any::<u8>(), 1..200),
        (place, bits) in (any::<Index>(), 1..=u8::MAX),
    ) {
        let header = sender.sign(&secret, sent, &body);
        prop_assert!(sender.passes(&secret, sent, &body, &header));

        let (at, mut changed) = (place.index(body.len()), body.clone());
        changed[at] ^= bits;
        for other in [changed, body[..at].to_vec(), [body.as_slice(), &[bits]].concat()] {
            prop_assert!(!sender.passes(&secret, sent, &other, &header));
        }

        let (start, rest) = header.split_at(place.index(header.len()));
        let digit = if rest.starts_with('7') { '8' } else { '7' };
        for other in [format!("{start}{digit}{}", &rest[1..]), start.to_owned(), format!("{header}00")] {
            prop_assert!(!sender.passes(&secret, sent, &body, &other), "{}", other);
        }

        let longer = format!("{secret} ");
        prop_assert!(!sender.passes(&longer, sent, &body, &header));
        prop_assert!(!sender.passes("", sent, &body, &sender.sign("", sent, &body)));
    }

    #[test]
    fn a_signed_time_must_be_recent_and_cannot_be_moved(
        sender in select(vec![Slack, GrafanaWithTime]),
        sent in prop_oneof![-302..-298i64, 298..303i64, -1_000_000..1_000_000i64],
    ) {
        let header = sender.sign("secret", sent, b"body");
        prop_assert_eq!(sender.passes("secret", sent, b"body", &header), sent.abs() <= 300);
        prop_assert_eq!(sender.passes("secret", 0, b"body", &header), sent == 0);
    }
}
