//! Encrypts what the store must keep and must not be able to read.

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey},
    hkdf::{HKDF_SHA256, Salt},
};
use sentinel_domain::{Failure, FailureKind};
use sentinel_providers::oauth::Vendor;

use crate::fault::Fault;

pub const KEY_VARIABLE: &str = "SENTINEL_ENCRYPTION_KEY";
const SHORTEST_KEY: usize = 32;

/// What a ciphertext is bound to, so that one which is copied to another row does not open.
#[derive(Clone, Copy)]
pub enum Label {
    Tokens(Vendor),
    Verifier(Vendor),
}

impl Label {
    fn bound(self) -> Aad<String> {
        Aad::from(match self {
            Self::Tokens(vendor) => format!("tokens/{}", vendor.key()),
            Self::Verifier(vendor) => format!("verifier/{}", vendor.key()),
        })
    }
}

pub struct Vault(RandomizedNonceKey);

impl Vault {
    /// The cipher's key is derived from the text, so hexadecimal and base64 serve alike.
    pub fn new(text: &str) -> Result<Self, Fault> {
        if text.len() < SHORTEST_KEY {
            let fix = "make one with `openssl rand -hex 32`";
            return Err(Fault::unusable(format!("{KEY_VARIABLE} has fewer than {SHORTEST_KEY} characters; {fix}")));
        }
        let (secret, mut key) = (Salt::new(HKDF_SHA256, b"sentinel").extract(text.as_bytes()), [0; 32]);
        (secret.expand(&[b"oauth"], &AES_256_GCM).and_then(|derived| derived.fill(&mut key)))
            .and_then(|()| RandomizedNonceKey::new(&AES_256_GCM, &key))
            .map(Self)
            .map_err(|_| Fault::failed(format!("cannot derive a key from {KEY_VARIABLE}")))
    }

    /// The nonce, the ciphertext and the tag.
    pub fn seal(&self, label: Label, text: &str) -> Result<Vec<u8>, Failure> {
        let mut bytes = text.as_bytes().to_vec();
        let nonce = (self.0.seal_in_place_append_tag(label.bound(), &mut bytes))
            .map_err(|_| Failure::new(FailureKind::Permanent, "encryption failed"))?;
        Ok([nonce.as_ref().as_slice(), &bytes].concat())
    }

    pub fn open(&self, label: Label, sealed: &[u8]) -> Result<String, Failure> {
        let opened = sealed.split_first_chunk::<NONCE_LEN>().and_then(|(nonce, rest)| {
            let mut bytes = rest.to_vec();
            let text = self.0.open_in_place(Nonce::from(nonce), label.bound(), &mut bytes).ok()?;
            String::from_utf8(text.to_vec()).ok()
        });
        opened.ok_or_else(|| {
            let why =
                format!("{KEY_VARIABLE} does not open what is stored; put the earlier key back, or install again");
            Failure::new(FailureKind::Authorization, why)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ciphertext_opens_only_whole_with_its_key_and_its_label() {
        let [vault, other] = ["a", "b"].map(|letter| Vault::new(&letter.repeat(32)).unwrap());
        let label = Label::Tokens(Vendor::Slack);
        let sealed = vault.seal(label, "text").unwrap();
        assert_eq!(vault.open(label, &sealed).unwrap(), "text");
        assert_ne!(vault.seal(label, "text").unwrap(), sealed);

        assert!(other.open(label, &sealed).is_err());
        assert!(vault.open(Label::Tokens(Vendor::GitHub), &sealed).is_err());
        assert!(vault.open(Label::Verifier(Vendor::Slack), &sealed).is_err());
        assert!((0..sealed.len()).all(|length| vault.open(label, &sealed[..length]).is_err()));
    }

    /// The ciphertext was made with Python's `cryptography`, so a change of format cannot pass unseen.
    #[test]
    fn the_stored_format_is_hkdf_sha256_and_aes_256_gcm() {
        let sealed = hex::decode("000102030405060708090a0b60ec66e9c500c2aebe826ff4f0065d73ceb6ad90").unwrap();
        assert_eq!(Vault::new(&"a".repeat(32)).unwrap().open(Label::Tokens(Vendor::Slack), &sealed).unwrap(), "text");
    }
}
