//! A service's repository, as people paste it.

use reqwest::Url;
use sentinel_domain::Name;

/// `OWNER/NAME`, from that or from the repository's address on github.com or on the host whose API is at `api`.
pub fn read(written: &str, api: Option<&str>) -> Option<Name> {
    let path = if written.contains(':') || written.trim_end_matches('/').matches('/').count() > 1 {
        path_in(written, api)?
    } else {
        written.to_owned()
    };
    let path = path.trim_end_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);
    let is_part = |part: &str, marks: &str| {
        !matches!(part, "" | "." | "..") && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
    };
    let (owner, name) = path.split_once('/')?;
    (is_part(owner, "_-") && is_part(name, "._-")).then(|| path.into())
}

fn path_in(address: &str, api: Option<&str>) -> Option<String> {
    // Git's short form for SSH has a colon where a URL has a slash.
    let whole =
        if address.contains("://") { address.to_owned() } else { format!("ssh://{}", address.replacen(':', "/", 1)) };
    let url = Url::parse(&whole).ok().filter(|url| url.password().is_none())?;
    let site = |url: &Url| {
        let host = url.host_str()?.to_lowercase();
        Some(host.strip_prefix("www.").or(host.strip_prefix("api.")).unwrap_or(&host).to_owned())
    };
    let (host, own) = (site(&url)?, api.and_then(|api| site(&Url::parse(api).ok()?)));
    (host == "github.com" || Some(host) == own).then(|| url.path().trim_start_matches('/').to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_on_github_is_read_as_its_owner_and_name() {
        for written in [
            "acme/shop",
            "acme/shop.git",
            "acme/shop/",
            "https://github.com/acme/shop",
            "https://www.GitHub.com/acme/shop/",
            "https://github.com/acme/shop.git",
            "https://github.com/acme/shop?tab=readme",
            "git@github.com:acme/shop.git",
            "ssh://git@github.com/acme/shop.git",
            "github.com/acme/shop",
            "https://git.example.com/acme/shop",
        ] {
            assert_eq!(read(written, Some("https://git.example.com/api/v3")), Some("acme/shop".into()), "{written}");
        }
    }

    #[test]
    fn anything_else_is_no_repository() {
        for written in [
            "",
            "shop",
            "acme/",
            "/shop",
            "acme/..",
            "acme/my shop",
            "acme/shop/web",
            "github.com/acme",
            "https://github.com/acme",
            "https://github.com/acme/shop/tree/main",
            "https://me:secret@github.com/acme/shop",
            "https://git.example.com/acme/shop",
        ] {
            assert_eq!(read(written, None), None, "{written}");
        }
    }
}
