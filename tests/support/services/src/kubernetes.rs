//! A namespace of one's own in the control plane that `kube-up` started, as its administrator sees it.

use std::{
    env, fs,
    io::Write,
    path::PathBuf,
    process::{Command, Stdio},
    thread::sleep,
    time::Duration,
};

use serde_json::{Value, json};

use crate::process::{eventually, run};

const ACCOUNT: &str = "sentinel";

#[derive(Clone)]
pub struct Namespace {
    pub name: String,
    cluster: PathBuf,
}

/// A line of the API server's audit log.
#[derive(Debug)]
pub struct Audited {
    pub verb: String,
    pub resource: String,
    pub uri: String,
    pub code: u64,
}

impl Audited {
    pub fn is_dry_run(&self) -> bool {
        self.uri.contains("dryRun=All")
    }

    /// Whether it would have changed something, had it been let through. An access review only asks a question.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
            && !self.is_dry_run()
            && self.resource != "selfsubjectaccessreviews"
    }
}

impl Namespace {
    /// A new namespace, with the account and the namespaced Role that `deploy/rbac.yaml` gives SENTINEL.
    pub fn create() -> Self {
        let cluster = env::var_os("SENTINEL_TEST_CLUSTER").expect("SENTINEL_TEST_CLUSTER must name kube-up's folder");
        Self::create_in(cluster)
    }

    /// As [`Self::create`], in the control plane that has this folder.
    pub fn create_in(cluster: impl Into<PathBuf>) -> Self {
        let this = Self { name: format!("test-{:08x}", fastrand::u32(..)), cluster: cluster.into() };
        let metadata = json!({"name": ACCOUNT});
        let mut objects = vec![
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": this.name}}),
            json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}),
        ];
        for mut object in this.shipped_rbac() {
            match text(&object["kind"]) {
                "Role" => {}
                "RoleBinding" => {
                    object["subjects"] = json!([{"kind": "ServiceAccount", "name": ACCOUNT, "namespace": this.name}]);
                }
                _ => continue,
            }
            object["metadata"]["namespace"] = this.name.as_str().into();
            objects.push(object);
        }
        this.apply(&objects);
        this
    }

    /// Names these Deployments in the Role, as the ones that SENTINEL may roll back.
    pub fn allow_rollback_of(&self, deployments: &[impl AsRef<str>]) {
        let allowed: Vec<&str> = deployments.iter().map(AsRef::as_ref).collect();
        let mut role = self.get("role/sentinel");
        for names in role["rules"].as_array_mut().unwrap().iter_mut().filter_map(|rule| rule.get_mut("resourceNames")) {
            *names = json!(allowed);
        }
        self.apply(&[role]);
    }

    fn shipped_rbac(&self) -> Vec<Value> {
        static OBJECTS: std::sync::OnceLock<Vec<Value>> = std::sync::OnceLock::new();
        let read = || {
            let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../deploy/rbac.yaml");
            let objects = run(self.anywhere().args(["create", "--dry-run=client", "-o", "json", "-f", file]));
            serde_json::Deserializer::from_str(&objects).into_iter().map(Result::unwrap).collect()
        };
        OBJECTS.get_or_init(read).clone()
    }

    /// `kubectl`, in this namespace.
    pub fn command(&self) -> Command {
        let mut command = self.anywhere();
        command.args(["--namespace", &self.name]);
        command
    }

    fn anywhere(&self) -> Command {
        let mut command = Command::new("kubectl");
        command.arg("--kubeconfig").arg(self.cluster.join("kubeconfig"));
        command.arg("--cache-dir").arg(self.cluster.join("cluster/kubectl-cache"));
        command
    }

    pub fn kubectl(&self, arguments: &[&str]) -> String {
        run(self.command().args(arguments))
    }

    pub fn get(&self, what: &str) -> Value {
        serde_json::from_str(&self.kubectl(&["get", what, "-o", "json"])).unwrap()
    }

    pub fn apply(&self, objects: &[Value]) {
        if objects.is_empty() {
            return;
        }
        let mut command = self.command();
        command.args(["apply", "--validate=false", "--openapi-patch=false", "-f", "-"]);
        let mut process = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects});
        process.stdin.take().unwrap().write_all(list.to_string().as_bytes()).unwrap();
        assert!(process.wait().unwrap().success(), "kubectl could not apply {list}");
    }

    /// Applies Deployments, and waits until each has rolled out or, with `crash` in its tag, is crash-looping.
    pub fn deploy(&self, deployments: &[Value]) {
        self.apply(deployments);
        for deployment in deployments {
            let version = version_of(deployment);
            if version.contains("crash") {
                let pods = || self.kubectl(&["get", "pods", "-l", &format!("version={version}"), "-o", "json"]);
                eventually("a crash loop", || pods().contains("CrashLoopBackOff").then_some(()));
            } else {
                self.await_rollout(text(&deployment["metadata"]["name"]));
            }
        }
    }

    /// Deploys releases in turn. Kubernetes keeps times to the second, so they are a second apart.
    pub fn deploy_in_turn(&self, releases: &[Value]) {
        for (number, release) in releases.iter().enumerate() {
            if number > 0 {
                sleep(Duration::from_secs(1));
            }
            self.deploy(std::slice::from_ref(release));
        }
    }

    pub fn await_rollout(&self, name: &str) {
        self.kubectl(&["rollout", "status", "--timeout=120s", &format!("deployment/{name}")]);
    }

    /// A kubeconfig for SENTINEL's account.
    pub fn kubeconfig(&self) -> Value {
        let admin: Value = serde_json::from_slice(&fs::read(self.cluster.join("kubeconfig")).unwrap()).unwrap();
        let cluster = &admin["clusters"][0]["cluster"];
        let authority = self.cluster.join(text(&cluster["certificate-authority"]));
        kubeconfig(
            &json!({"server": cluster["server"], "certificate-authority": authority}),
            &json!({"token": self.kubectl(&["create", "token", ACCOUNT]).trim()}),
        )
    }

    /// Everything that SENTINEL's account has asked of the API server, by the server's own record.
    pub fn requests(&self) -> Vec<Audited> {
        let account = format!("\"username\":\"system:serviceaccount:{}:{ACCOUNT}\"", self.name);
        let log = fs::read_to_string(self.cluster.join("audit.log")).unwrap();
        let read = |line: &str| {
            let entry: Value = serde_json::from_str(line).unwrap();
            Audited {
                verb: text(&entry["verb"]).to_owned(),
                resource: entry["objectRef"]["resource"].as_str().unwrap_or_default().to_owned(),
                uri: text(&entry["requestURI"]).to_owned(),
                code: entry["responseStatus"]["code"].as_u64().unwrap(),
            }
        };
        // The last line may be half written.
        log.split_inclusive('\n').filter(|line| line.ends_with('\n') && line.contains(&account)).map(read).collect()
    }

    /// The status of each patch that SENTINEL sent in earnest. Panics if it tried any other write, or named a Secret.
    pub fn patches(&self) -> Vec<u64> {
        let requests = self.requests();
        assert!(!requests.is_empty(), "the audit log does not know SENTINEL's account");
        for request in &requests {
            assert_ne!(request.resource, "secrets", "{request:?}");
            assert!(
                !request.is_write() || (request.verb == "patch" && request.resource == "deployments"),
                "{request:?}"
            );
        }
        requests.iter().filter(|request| request.is_write()).map(|request| request.code).collect()
    }

    pub fn effective_patches(&self) -> usize {
        self.patches().into_iter().filter(|code| (200..300).contains(code)).count()
    }
}

pub fn kubeconfig(cluster: &Value, user: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": ACCOUNT, "user": user}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": ACCOUNT}}],
        "current-context": "test",
    })
}

/// A Deployment of one pod, selected by its `app` label.
pub fn deployment(template: &Value) -> Value {
    let app = &template["metadata"]["labels"]["app"];
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": app, "labels": {"app": app}},
        "spec": {"selector": {"matchLabels": {"app": app}}, "template": template},
    })
}

pub fn version_of(deployment: &Value) -> &str {
    text(&deployment["spec"]["template"]["metadata"]["labels"]["version"])
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}
