//! No container runs in the lab, so each service takes the name and the image of its newest ready pod.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::{Arc, Mutex},
    thread,
};

use sentinel_services::kubernetes::Namespace;

use super::{Release, metrics::Requests};

pub struct Pod {
    pub name: String,
    pub release: Release,
    /// A new pod counts from nothing.
    pub requests: Requests,
}

#[derive(Clone, Default)]
pub struct Pods(Arc<Mutex<HashMap<String, Arc<Pod>>>>);

impl Pods {
    pub fn of(&self, service: &str) -> Option<Arc<Pod>> {
        self.0.lock().unwrap().get(service).cloned()
    }

    /// Follows the cluster for as long as the child runs.
    pub fn follow(&self, namespace: &Namespace) -> Child {
        let fields = concat!(
            "jsonpath={.metadata.labels.app} {.metadata.name} {.spec.containers[0].image} ",
            r#"{.status.conditions[?(@.type=="Ready")].status}{"\n"}"#
        );
        let mut command = namespace.command();
        let mut child = command.args(["get", "pods", "--watch", "-o", fields]).stdout(Stdio::piped()).spawn().unwrap();
        let (pods, output) = (self.clone(), BufReader::new(child.stdout.take().unwrap()));
        thread::spawn(move || {
            let mut seen = Vec::new();
            for line in output.lines().map_while(Result::ok) {
                // The pod that is replaced is reported once more, as it goes.
                if let [service, name, image, "True"] = line.split(' ').collect::<Vec<_>>()[..]
                    && !seen.iter().any(|it| it == name)
                {
                    seen.push(name.to_owned());
                    let pod =
                        Pod { name: name.into(), release: Release::of_image(image), requests: Requests::default() };
                    pods.0.lock().unwrap().insert(service.to_owned(), Arc::new(pod));
                }
            }
        });
        child
    }
}
