use std::{env, fs, process::Command};

use tempfile::TempDir;

use super::*;

fn trusting(folder: &TempDir, bytes: impl AsRef<[u8]>) -> Network {
    let file = folder.path().join("ca.pem");
    fs::write(&file, bytes).unwrap();
    Network { ca_file: Some(file), proxy: None }
}

#[tokio::test]
async fn a_configured_proxy_gets_the_request() {
    // The caller's own list of exceptions may name loopback, and only a new process can be rid of it.
    if ["NO_PROXY", "no_proxy"].iter().any(|name| env::var_os(name).is_some()) {
        let mut again = Command::new(env::current_exe().unwrap());
        again.args(["--exact", "http::network::a_configured_proxy_gets_the_request"]);
        let output = again.env_remove("NO_PROXY").env_remove("no_proxy").output().unwrap();
        let said = String::from_utf8_lossy(&output.stdout);
        return assert!(said.contains("ok. 1 passed"), "{said}");
    }
    let (server, proxy) = (StandIn::start(fine), answering(Response::json(200, &json!("proxied"))));
    let network = Network { proxy: proxy.url().parse().ok(), ca_file: None };
    assert_eq!(ask(&through(&link(&network, &server.url())), get()).await, Ok(json!("proxied")));
    assert_eq!((paths(&proxy), paths(&server)), (vec![format!("{}/thing", server.url())], vec![]));
}

#[tokio::test]
async fn a_private_ca_is_trusted_however_its_file_was_saved() {
    let (folder, (server, authority), (_, another)) =
        (TempDir::new().unwrap(), StandIn::start_tls(fine), StandIn::start_tls(fine));
    let windows = format!("\u{feff}{}", authority.replace('\n', "\r\n"));
    let wide = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let bundle = format!("# One\n{another}\n# Two\n{}", authority.trim());
    for bytes in [authority.into_bytes(), windows.into_bytes(), wide, bundle.into_bytes()] {
        assert_eq!(ask(&through(&link(&trusting(&folder, bytes), &server.url())), get()).await, Ok(json!("fine")));
    }
}

#[tokio::test]
async fn without_its_ca_a_server_is_sent_nothing() {
    let (folder, (server, _), (_, another)) =
        (TempDir::new().unwrap(), StandIn::start_tls(fine), StandIn::start_tls(fine));
    // A machine without CA certificates refuses earlier, as the transport is built.
    let usual = Some(Network::default()).filter(|network| network.to(server.url().parse().unwrap()).is_ok());
    for network in usual.into_iter().chain([trusting(&folder, another)]) {
        let failure = ask(&through(&link(&network, &server.url())), get()).await.unwrap_err();
        assert!(failure.message.contains("certificate"), "{failure}");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn a_ca_file_that_cannot_be_used_is_named() {
    let folder = TempDir::new().unwrap();
    let error = |network: Network| network.to("https://127.0.0.1".parse().unwrap()).unwrap_err().to_string();
    let not_a_certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
    for text in ["", "words", "-----BEGIN CERTIFICATE-----\n", not_a_certificate, &" ".repeat(5 << 20)] {
        let error = error(trusting(&folder, text));
        assert!(error.contains("ca.pem: "), "{error}");
    }
    assert!(error(Network { ca_file: Some(folder.path().join("absent")), proxy: None }).contains("absent: "));
}
