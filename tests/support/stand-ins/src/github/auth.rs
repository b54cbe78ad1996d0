//! Tokens, and the App whose key is made anew for each run.

use std::sync::{LazyLock, Mutex};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::KeySize,
    signature::{KeyPair, RSA_PKCS1_2048_8192_SHA256, RsaKeyPair, UnparsedPublicKey},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use chrono::{SecondsFormat, TimeDelta, Utc};
use serde_json::{Value, json};

use super::{APP_ID, TOKEN};

static KEY: LazyLock<RsaKeyPair> = LazyLock::new(|| RsaKeyPair::generate(KeySize::Rsa2048).unwrap());

/// The App's private key in PEM, as GitHub hands it out.
pub fn pkcs1_key() -> String {
    /// What PKCS#8 puts before an RSA key: a sequence, a version, the algorithm and an octet string's header.
    const WRAPPING: usize = 4 + 3 + 15 + 4;
    pem("RSA PRIVATE KEY", &KEY.as_der().unwrap().as_ref()[WRAPPING..])
}

pub fn pkcs8_key() -> String {
    pem("PRIVATE KEY", KEY.as_der().unwrap().as_ref())
}

fn pem(label: &str, der: &[u8]) -> String {
    let lines: String = der.chunks(48).map(|bytes| BASE64_STANDARD.encode(bytes) + "\n").collect();
    format!("-----BEGIN {label}-----\n{lines}-----END {label}-----\n")
}

pub(super) fn is_our_app(jwt: &str) -> bool {
    let check = || {
        let (signed, signature) = jwt.rsplit_once('.')?;
        let read = |part| serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let (header, claims) = signed.split_once('.').and_then(|(header, claims)| read(header).zip(read(claims)))?;
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key().as_ref());
        key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let now = Utc::now().timestamp();
        let is_current = claims["iat"].as_i64()? <= now && (now + 1..=now + 600).contains(&claims["exp"].as_i64()?);
        Some(header["alg"] == "RS256" && claims["iss"] == APP_ID && is_current)
    };
    check() == Some(true)
}

/// Each with whether it is still good.
#[derive(Default)]
pub(super) struct Tokens(Mutex<Vec<(String, bool)>>);

impl Tokens {
    pub fn accepts(&self, token: &str) -> bool {
        token == TOKEN || self.0.lock().unwrap().contains(&(token.to_owned(), true))
    }

    pub fn accept(&self, token: &str) {
        self.0.lock().unwrap().push((token.to_owned(), true));
    }

    pub fn revoke(&self) {
        self.0.lock().unwrap().iter_mut().for_each(|(_, is_good)| *is_good = false);
    }

    pub fn grant(&self) -> Value {
        let token = format!("ghs_{APP_ID}_standIn.installation-token_{:020}", self.0.lock().unwrap().len());
        self.accept(&token);
        let expires_at = (Utc::now() + TimeDelta::hours(1)).to_rfc3339_opts(SecondsFormat::Secs, true);
        json!({"token": token, "expires_at": expires_at, "permissions": {"contents": "read"}})
    }
}
