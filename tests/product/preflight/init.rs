//! `sentinel init`

use std::fs;

use sentinel_stand_ins::{Response, StandIn};
use serde_json::json;

use super::laptop::{Home, broken};

fn written(home: &Home) -> String {
    fs::read_to_string(home.folder.path().join("sentinel.toml")).unwrap()
}

fn in_use(file: &str) -> Vec<&str> {
    file.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect()
}

#[test]
fn what_is_found_in_the_cluster_is_offered_and_its_text_stays_text() {
    let loki = json!({"kind": "Service", "metadata": {"name": "loki", "namespace": "ops"}, "spec": {"ports": [{"port": 3100}]}});
    let home = Home::with([broken("web\n[slack]", "shop", json!({"env": "qa\"\n[github]"})), vec![loki]].concat());
    let ran = home.run(&["init"], &[]);
    assert_eq!(ran.code, 0, "{}", ran.stderr);
    let (file, forward) =
        (written(&home), "kubectl port-forward --context=prod --namespace=ops service/loki 3100:3100");
    assert!(file.contains(forward) && ran.stdout.contains(forward), "{file}");
    let cluster = ["[[clusters]]", "name = \"prod\"", "kubeconfig = \"~/.kube/config\"", "context = \"prod\""];
    assert_eq!(in_use(&file), [&[r#"environment = "qa\"[github]""#][..], &cluster].concat());
    assert_eq!(home.run(&["doctor", "--config", "sentinel.toml"], &[]).code, 0);
}

#[test]
fn an_address_from_the_environment_is_written_and_a_secret_never_is() {
    let (home, refusing) = (Home::with(Vec::new()), StandIn::start(|_| Response::json(401, &json!({}))));
    let url = refusing.url();
    let ran =
        home.run(&["init"], &[("PROMETHEUS_URL", &url), ("PROMETHEUS_TOKEN", "hunter2"), ("DD_API_KEY", "hunter2")]);
    let file = written(&home);
    assert!(file.contains(&format!("\n[prometheus]\nurl = \"{url}\"\n")) && file.contains("DD_API_KEY"), "{file}");
    assert!(ran.code == 1 && ran.stderr.contains("not everything can be read"), "{}", ran.stderr);
    assert!(!refusing.requests().is_empty());

    let refused = home.run(&["init", "--force"], &[("LOKI_URL", &url.replace("://", "://me:hunter2@"))]);
    assert!(refused.code == 2 && refused.stderr.contains("LOKI_URL"), "{}", refused.stderr);
    assert!(![written(&home), ran.stdout, ran.stderr, refused.stderr].concat().contains("hunter2"));
}

#[test]
fn a_file_is_replaced_only_by_force() {
    let home = Home::with(Vec::new());
    let mine = "# mine\n".repeat(500);
    fs::write(home.folder.path().join("sentinel.toml"), &mine).unwrap();
    let ran = home.run(&["init"], &[]);
    assert!(ran.code == 2 && ran.stderr.contains("add --force") && written(&home) == mine, "{}", ran.stderr);
    assert_eq!(home.run(&["init", "--force"], &[]).code, 0);
    assert!(!written(&home).contains("# mine"));
}
