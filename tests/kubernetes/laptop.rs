//! `investigate` and `init` with a kubeconfig and nothing else, as an account that may read one namespace.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{namespace::*, support::*};

struct Laptop {
    namespace: Namespace,
    home: TempDir,
}

pub fn release(app: &str, version: &str) -> Value {
    let container = json!({"name": app, "image": format!("shop/{app}:{version}")});
    deployment(&json!({"metadata": {"labels": {"app": app, "version": version}}, "spec": {"containers": [container]}}))
}

impl Laptop {
    /// Its token comes from a credential plugin, as a cloud's does.
    fn with(releases: &[Value]) -> Self {
        let (namespace, home) = (Namespace::create(), TempDir::new().unwrap());
        namespace.deploy_in_turn(releases);
        let (mut kubeconfig, plugin) = (namespace.kubeconfig(), home.path().join("sign-in"));
        let version = "client.authentication.k8s.io/v1";
        let reply = json!({"apiVersion": version, "kind": "ExecCredential", "status": kubeconfig["users"][0]["user"]});
        fs::write(&plugin, format!("#!/bin/sh\necho '{reply}'\n")).unwrap();
        fs::set_permissions(&plugin, fs::Permissions::from_mode(0o700)).unwrap();
        kubeconfig["users"][0]["user"] =
            json!({"exec": {"apiVersion": version, "command": plugin, "interactiveMode": "Never"}});
        let own = json!({"cluster": "test", "user": kubeconfig["users"][0]["name"], "namespace": namespace.name});
        kubeconfig["contexts"].as_array_mut().unwrap().push(json!({"name": "own", "context": own}));
        fs::create_dir(home.path().join(".kube")).unwrap();
        fs::write(home.path().join(".kube/config"), kubeconfig.to_string()).unwrap();
        Self { namespace, home }
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        finish(sentinel().env("HOME", self.home.path()).current_dir(&self.home).args(arguments))
    }

    fn assert_only_read(&self) {
        let requests = self.namespace.requests();
        assert!(!requests.is_empty(), "the audit log does not know the account");
        for request in requests {
            assert!(["get", "list"].contains(&&*request.verb) && request.resource != "secrets", "{request:?}");
        }
    }
}

#[test]
#[ignore = "needs a real API server"]
fn a_crash_looping_release_is_found_by_service_and_by_namespace_and_nothing_is_written() {
    let laptop = Laptop::with(&[release("front", "v1"), release("basket", "v1"), release("basket", "v2-crash")]);
    let name = laptop.namespace.name.as_str();
    for (arguments, context) in
        [(&["--service", "basket", "--context", "own"][..], "own"), (&["--namespace", name], "test")]
    {
        let status = laptop.run(&[&["investigate", "--json"], arguments].concat()).json();
        assert_eq!([&status["suspects"][0]["name"], &status["suspects"][0]["kind"]], ["basket", "crash_loop"]);
        assert_eq!((&status["mode"], &status["audit"]["collections"]), (&json!("read_only"), &json!(1)));
        let undo =
            format!("kubectl rollout undo deployment/basket --namespace={name} --to-revision=1 --context={context}");
        let report = laptop.run(&[&["investigate"], arguments].concat()).stdout;
        assert!(report.contains(&format!("to do it, run:\n    {undo}\n")), "{report}");
    }

    let neighbour = laptop.run(&["investigate", "-n", name, "-s", "front"]).stdout;
    assert!(neighbour.contains("Nothing that was read shows front itself to suffer"), "{neighbour}");
    let before = laptop.run(&["investigate", "-n", name, "--at", "2h ago"]).stdout;
    assert!(before.contains("too little could be seen") && before.contains("is not kept"), "{before}");
    assert!(!before.contains("basket") && !before.contains("is ready"), "{before}");
    laptop.assert_only_read();
}

#[test]
#[ignore = "needs a real API server"]
fn a_healthy_namespace_reads_as_nothing_found_and_a_slip_does_not() {
    let laptop = Laptop::with(&[release("basket", "v1")]);
    let name = laptop.namespace.name.as_str();
    let calm = laptop.run(&["investigate", "-n", name]).stdout;
    assert!(calm.contains("NOTHING FOUND in what") && calm.contains("every pod of basket is ready"), "{calm}");
    assert!(!calm.contains("What broke"), "{calm}");

    for (arguments, code, words) in [
        (&["-n", name, "-s", "baskte"][..], 2, "did you mean `basket`?"),
        (&["-s", "basket"], 1, "Name a namespace that you may read, with --namespace."),
        (&["-n", "no-such"], 1, "Check the namespace's spelling"),
        (&["-n", name, "--context", "onw"], 2, "it has no context \"onw\"; it has test and own"),
    ] {
        let ran = laptop.run(&[&["investigate"], arguments].concat());
        assert!(ran.code == code && ran.stdout.is_empty() && ran.stderr.contains(words), "{}", ran.stderr);
    }
    laptop.assert_only_read();
}

#[test]
#[ignore = "needs a real API server"]
fn the_commands_that_init_suggests_work() {
    let laptop = Laptop::with(&[release("basket", "v1")]);
    laptop.namespace.kubectl(&["create", "service", "clusterip", "prometheus-server", "--tcp=80:9090"]);
    let ran = laptop.run(&["init", "--namespace", &laptop.namespace.name]);
    assert!(ran.code == 0 && ran.stdout.contains("service/prometheus-server 9090:80"), "{}{}", ran.stdout, ran.stderr);
    let suggested: Vec<_> = ran.stdout.lines().filter_map(|line| line.strip_prefix("    sentinel ")).collect();
    assert_eq!(suggested.len(), 2);
    for command in suggested {
        let ran = laptop.run(&command.split(' ').collect::<Vec<_>>());
        assert_eq!(ran.code, 0, "{command}: {}", ran.stderr);
    }
    laptop.assert_only_read();
}
