//! The App's own credential, which is good only for finding its installation and asking for a token.

use async_trait::async_trait;
use aws_lc_rs::{
    rand::SystemRandom,
    signature::{RSA_PKCS1_SHA256, RsaKeyPair},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use chrono::Utc;
use secrecy::{ExposeSecret, SecretString, zeroize::Zeroizing};
use serde_json::{Value, json};

use super::AppError;
use crate::{
    failures::permanent,
    http::{Credential, Keys},
    source::Answer,
};

pub(super) struct Jwt {
    /// The App's id as a number, or its client id.
    issuer: Value,
    key: RsaKeyPair,
}

impl Jwt {
    pub fn new(app_id: &str, pem: &SecretString) -> Result<Self, AppError> {
        let id = app_id.trim();
        if id.is_empty() || !id.chars().all(|c| c.is_ascii_alphanumeric() || c == '.') {
            return Err(AppError::Id);
        }
        let issuer = id.parse::<u64>().map_or_else(|_| id.into(), Value::from);
        Ok(Self { issuer, key: key_in(pem.expose_secret()).ok_or(AppError::Key)? })
    }
}

/// A variable may hold the file with its line breaks written as `\n`, or turned into spaces, and in quotes.
fn key_in(pem: &str) -> Option<RsaKeyPair> {
    let (_, rest) = pem.split_once("PRIVATE KEY-----")?;
    let (body, _) = rest.split_once("-----END")?;
    let mut text = Zeroizing::new(String::with_capacity(body.len()));
    for (index, piece) in body.split('\\').enumerate() {
        let piece = piece.strip_prefix(['n', 'r']).filter(|_| index > 0).unwrap_or(piece);
        text.extend(piece.split_whitespace());
    }
    let der = Zeroizing::new(BASE64_STANDARD.decode(text.as_bytes()).ok()?);
    RsaKeyPair::from_der(&der).or_else(|_| RsaKeyPair::from_pkcs8(&der)).ok()
}

#[async_trait]
impl Credential for Jwt {
    async fn keys(&self) -> Answer<Keys> {
        // GitHub allows ten minutes, by a clock that may differ from ours.
        let now = Utc::now().timestamp();
        let parts =
            [json!({"alg": "RS256", "typ": "JWT"}), json!({"iss": self.issuer, "iat": now - 60, "exp": now + 540})];
        let signed = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public_modulus_len()];
        (self.key.sign(&RSA_PKCS1_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature))
            .map_err(|_| permanent("the App's private key cannot sign"))?;
        Ok(Keys::bearer(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into()))
    }
}
