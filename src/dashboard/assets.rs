//! The style sheet, the script and the icon, and the policy that allows nothing else.

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::{Engine, prelude::BASE64_STANDARD};
use sentinel_domain::Digest;

use super::paths;

pub const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                          form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

pub struct Asset {
    pub name: &'static str,
    pub media_type: &'static str,
    pub text: &'static str,
}

pub const STYLE: Asset = Asset {
    name: "style.css",
    media_type: "text/css; charset=utf-8",
    text: concat!(
        include_str!("assets/base.css"),
        include_str!("assets/parts.css"),
        include_str!("assets/pages.css"),
        include_str!("assets/figures.css")
    ),
};
pub const SCRIPT: Asset =
    Asset { name: "live.js", media_type: "text/javascript; charset=utf-8", text: include_str!("assets/live.js") };
pub const ICON: Asset = Asset { name: "icon.svg", media_type: "image/svg+xml", text: include_str!("assets/icon.svg") };
pub const ALL: [Asset; 3] = [STYLE, SCRIPT, ICON];

impl Asset {
    pub(super) fn path(&self) -> String {
        static VERSION: LazyLock<Digest> = LazyLock::new(|| Digest::of(&ALL.map(|asset| asset.text)));
        format!("{}/{}?v={}", paths::ASSETS, self.name, VERSION.short(12))
    }
}

/// For a file that holds the style sheet, and may load and run nothing. A browser reads its line ends as `\n`.
pub(super) fn policy_of_a_file() -> String {
    let style = BASE64_STANDARD.encode(digest(&SHA256, STYLE.text.replace("\r\n", "\n").as_bytes()));
    format!("default-src 'none'; style-src 'sha256-{style}'; form-action 'none'; base-uri 'none'")
}
