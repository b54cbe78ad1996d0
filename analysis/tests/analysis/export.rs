//! Each case plants secrets, all with `hunter2` in them, and beside them something that must survive.

use sentinel_analysis::export::redact;
use sentinel_domain::{Time, observation::*};
use serde_json::{Value, json};

fn exported<T: Observed + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut all: Vec<_> = items.into_iter().map(Observation::of).collect();
    redact(&mut [&mut all]);
    assert!(!format!("{all:?}").contains("hunter2"), "{all:#?}");
    all.iter().filter_map(T::within).map(|item| T::clone(item)).collect()
}

fn message(text: &str) -> String {
    let line = LogLine {
        service: "api".into(),
        instance: None,
        time: None,
        message: text.to_owned(),
        trace_id: None,
        span_id: None,
        previous: false,
        unread_since: None,
    };
    exported([line]).remove(0).message
}

#[test]
fn a_log_message_loses_its_secrets_and_keeps_its_lines() {
    for (raw, expected) in [
        ("login password=hunter2 canary\n\tat a.B(B.java:7)", "login password=[redacted] canary\n\tat a.B(B.java:7)"),
        ("\x1b[1mtoken\x1b[0m=hunter2 canary", "token=[redacted] canary"),
        ("password:\n  hunter2\ncanary", "password:\n  [redacted]\ncanary"),
        ("a\n-----BEGIN PRIVATE KEY-----\nhunter2\n-----END PRIVATE KEY-----\ncanary", "a\n[redacted]\ncanary"),
        ("SELECT a FROM canary\nWHERE b =\n'hunter2'", "SELECT a FROM canary\nWHERE b =\n'[redacted]'"),
        ("mail hunter2@example.com, canary", "mail [redacted], canary"),
        (r#"{"z": 1, "msg": "canary"}"#, r#"{"z": 1, "msg": "canary"}"#),
        (r#"{"msg":"canary password\u003dhunter2"}"#, r#"{"msg":"canary password=[redacted]"}"#),
        (
            r#"{"msg":"canary","token":["hunter2"],"cvv":123}"#,
            r#"{"cvv":"[redacted]","msg":"canary","token":"[redacted]"}"#,
        ),
        (r#"{"args":["--password","hunter2","canary"]}"#, r#"{"args":["--password","[redacted]","canary"]}"#),
        (r#"{"canary":[["x-api-key","hunter2"]]}"#, r#"{"canary":[["x-api-key","[redacted]"]]}"#),
        (r#"{"Name":"DB_PASSWORD","Value":"hunter2"}"#, r#"{"Name":"DB_PASSWORD","Value":"[redacted]"}"#),
        (r#"{"pass":"hunter2","user":"canary"}"#, r#"{"pass":"[redacted]","user":"canary"}"#),
        (r#"{"msg":"password=hunter2","msg":"canary"}"#, r#"{"msg":"canary"}"#),
        (
            r#"{"env":{"value":"hunter2","name":"DB_PASSWORD"}}"#,
            r#"{"env":{"name":"DB_PASSWORD","value":"[redacted]"}}"#,
        ),
    ] {
        assert_eq!(message(raw), expected);
    }
}

#[test]
fn no_half_of_a_secret_is_left_where_a_long_message_is_cut() {
    let shrinking = format!("password={} ", "a".repeat(15_000));
    for (start, at) in [("", 15_990), (shrinking.as_str(), 19_985)] {
        let padding = " ".repeat(at - start.len() - "canary ".len());
        let kept = message(&format!("canary {start}{padding}db://u:hunter2x@host {}", "b ".repeat(5000)));
        assert!(kept.starts_with("canary") && kept.len() <= 16_000);
    }
}

#[test]
fn statements_lose_their_literals_and_stay_apart() {
    let stats = |name: &str| StatementStats {
        service: "api".into(),
        text: format!("select a from canary /* hunter2 */ where b = '{name}' and c in (1, 2)"),
        samples: Vec::new(),
        earlier: None,
    };
    let texts: Vec<_> = exported(["hunter2", "hunter22", "hunter2"].map(stats)).into_iter().map(|it| it.text).collect();
    let spelled = "SELECT a FROM canary WHERE b = ? AND c IN (?)";
    assert_eq!(texts, [spelled, &format!("{spelled} /* 2 */"), spelled]);

    let lock = LockWait {
        service: "api".into(),
        table: "canary".into(),
        waiting_sessions: 1,
        since: Time::UNIX_EPOCH,
        holder: "job".into(),
        holder_statement: "ALTER ROLE canary PASSWORD $$hunter2$$".into(),
    };
    assert!(exported([lock])[0].holder_statement.starts_with("ALTER ROLE canary"));
}

#[test]
fn an_operation_loses_its_data() {
    let span = |operation: &str| Span {
        trace_id: "a".into(),
        span_id: "b".into(),
        parent_id: None,
        service: "api".into(),
        instance: None,
        operation: operation.into(),
        start: Time::UNIX_EPOCH,
        duration_us: 1,
        error: None,
    };
    let raw = ["GET /canary/12345?q=hunter2", "UPDATE canary SET a = 'hunter2'", "GET /canary hunter2@example.com"];
    let names: Vec<_> = exported(raw.map(span)).iter().map(|it| it.operation.to_string()).collect();
    assert_eq!(names, ["GET /canary/{id}", "UPDATE canary SET a = ?", "GET /canary [redacted]"]);
}

#[test]
fn a_patch_loses_its_secrets_and_the_code_below_a_statement_stays() {
    for (path, raw, expected) in [
        (
            "a.py",
            "+key = \"db://u:hunter2@h\"\n+q = \"SELECT a FROM t WHERE b = 'hunter2'\"\n+log('canary here')\n",
            "+key = \"db://[redacted]@h\"\n+q = \"SELECT a FROM t WHERE b = '[redacted]'\"\n+log('canary here')\n",
        ),
        (
            "a.yaml",
            "   - name: DB_PASSWORD\n-    value: hunter2\n+    value: hunter22\n   - name: MODE\n+    value: canary\n",
            "   - name: DB_PASSWORD\n-    value: [redacted]\n+    value: [redacted]\n   - name: MODE\n+    value: canary\n",
        ),
        ("a.sql", "+INSERT INTO canary VALUES\n+  ('hunter2');\n", "+INSERT INTO canary VALUES\n+  ('[redacted]');\n"),
    ] {
        assert_eq!(exported([FileDiff { path: path.into(), patch: raw.into() }])[0].patch, expected);
    }
}

#[test]
fn what_people_wrote_of_a_change_loses_its_secrets() {
    let (secret, name) = (|| "canary token=hunter2".to_owned(), || sentinel_domain::Name::new("a"));
    let mut all = vec![
        Observation::of(Commit {
            repository: name(),
            sha: name(),
            time: Time::UNIX_EPOCH,
            author: secret(),
            message: secret(),
        }),
        Observation::of(PullRequest {
            repository: name(),
            number: 1,
            title: secret(),
            author: secret(),
            merged_at: None,
            url: Some(secret()),
            commits: Vec::new(),
        }),
        Observation::of(ReleaseNotes { origin: secret(), text: secret() }),
        Observation::of(BuildRun {
            name: secret(),
            result: BuildResult::Failed,
            finished_at: None,
            failures: vec![secret()],
        }),
        Observation::of(AlertRule {
            name: secret(),
            query: secret(),
            state: RuleState::Ok,
            changed_at: None,
            muted: false,
        }),
    ];
    redact(&mut [&mut all]);
    let all = format!("{all:?}");
    assert_eq!((all.matches("canary token=[redacted]").count(), all.contains("hunter2")), (11, false), "{all}");
}

fn workload(kind: &str, password: &str) -> KubeObject {
    let container = json!({
        "name": "app",
        "image": "registry.example/canary:v2",
        "command": ["run", password],
        "args": ["-p", password],
        "env": [
            {"name": "PLAIN", "value": password},
            {"name": "LOGIN", "value": "hunter2:1234"},
            {"name": "CART", "value": "carts:8080"},
            {"name": "DB", "value": format!("postgres://u:{password}@cart:5432/{password}")},
            {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "canary", "key": "k"}}},
        ],
        "livenessProbe": {"httpGet": {"port": 80, "path": "/?k=hunter2", "httpHeaders": [{"name": "X", "value": "hunter2"}]}},
        "lifecycle": {"preStop": {"exec": {"command": ["hunter2"]}}},
    });
    let volumes = json!([{"name": "v", "csi": {"volumeAttributes": {"k": "hunter2"}}}]);
    let template =
        json!({"metadata": {"annotations": {"x": "hunter2"}}, "spec": {"containers": [container], "volumes": volumes}});
    let annotations = json!({
        "kubectl.kubernetes.io/last-applied-configuration": "hunter2",
        "kubernetes.io/change-cause": "kubectl set env A=hunter2",
        "deployment.kubernetes.io/revision": "7",
    });
    KubeObject(json!({
        "kind": kind,
        "metadata": {"name": "api", "annotations": annotations},
        "spec": {"template": template},
        "status": {"conditions": [{"message": "canary: password=hunter2"}]},
    }))
}

#[test]
fn an_object_loses_its_values_and_keeps_what_the_rules_read() {
    let object =
        |kind: &str, data: Value| KubeObject(json!({"kind": kind, "metadata": {"name": "cart"}, "data": data}));
    let objects = exported([
        workload("Deployment", "hunter2"),
        workload("ReplicaSet", "hunter2"),
        workload("ReplicaSet", "hunter22"),
        object("ControllerRevision", workload("", "hunter2").0),
        object("Service", Value::Null),
        object("Secret", json!({"a": "hunter2"})),
        object("ConfigMap", json!({"a": "hunter2"})),
    ]);
    let [deployment, same, other, _, _, config_map] = objects.as_slice() else { panic!("{objects:?}") };
    assert!(config_map.text("/data/a").unwrap().starts_with("[redacted-"));
    assert_eq!(deployment.template_hash(), same.template_hash());
    assert_ne!(deployment.template_hash(), other.template_hash());
    assert_eq!(deployment.revision(), Some(7));
    assert_eq!(deployment.at("/status/conditions/0/message"), "canary: password=[redacted]");
    let container = deployment.at("/spec/template/spec/containers/0");
    assert_eq!(container["image"], "registry.example/canary:v2");
    assert_eq!(container["livenessProbe"]["httpGet"]["port"], 80);
    assert_eq!(container["env"][2]["value"], "carts:8080");
    assert!(container["env"][3]["value"].as_str().unwrap().starts_with("cart:5432/[redacted-"));
    assert_eq!(container["env"][4]["valueFrom"]["secretKeyRef"]["name"], "canary");
}
