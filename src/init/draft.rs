//! The text of the file. What the cluster or the environment said enters it only through `comment` and `string`.

use std::{env, path::Path};

use sentinel_domain::figure::listed;
use sentinel_providers::kubernetes::Credentials;

use super::{Cluster, Findings, Reach, System};

const MOST_NAMESPACES: usize = 12;

impl Findings {
    pub fn draft(&self) -> String {
        let head = vec![
            comment("Written by `sentinel init`. Secrets never go here: they come from the environment."),
            comment("config/sentinel.example.toml, in SENTINEL's source, lists every key."),
        ];
        let vendors =
            self.vendors.iter().map(|(vendor, set)| comment(&format!("{vendor} is set up by {}.", listed(set))));
        let environment = self.environment.iter().flat_map(|name| {
            [
                comment("Workloads that are labelled with another are left out."),
                format!("environment = {}", string(name)),
            ]
        });
        let cluster = match &self.cluster {
            Some(cluster) => cluster.entry(),
            None => vec![comment("No cluster was found, in KUBECONFIG or ~/.kube/config.")],
        };
        let systems = self.systems.iter().map(|(system, reach)| self.table(*system, reach));
        let lacking = System::SOURCES.into_iter().filter(|system| !self.systems.contains_key(system));
        let lacking: Vec<_> = lacking.map(|system| format!("[{}]", system.table())).collect();
        let more = lacking.first().map(|_| comment(&format!("Not found: {}. Each takes a `url`.", listed(&lacking))));
        let parts = [head, vendors.collect(), environment.collect(), cluster].into_iter().chain(systems);
        let parts = parts.chain([Vec::from_iter(more)]).filter(|lines| !lines.is_empty());
        parts.map(|lines| lines.join("\n") + "\n").collect::<Vec<_>>().join("\n")
    }

    fn table(&self, system: System, reach: &Reach) -> Vec<String> {
        let (header, url) = (format!("[{}]", system.table()), |url: &str| format!("url = {}", string(url)));
        let addresses = match reach {
            Reach::Named(named) => return vec![header, url(&named.to_string())],
            Reach::Beside(it) => {
                return vec![comment(&format!("{}, in this cluster.", it.product)), header, url(&it.inside())];
            }
            Reach::Offered(addresses) => addresses,
        };
        let context = self.cluster.as_ref().and_then(Cluster::context);
        let mut lines = Vec::new();
        for address in addresses {
            let inside = format!("{} is in the cluster, at {}.", address.product, address.inside());
            lines.extend(match system {
                System::Alertmanager => {
                    vec![format!("{inside} It can send alerts to `sentinel serve`: see docs/alerts.md.")]
                }
                _ if context.is_none() => vec![inside, header.clone(), url(&address.inside())],
                _ => vec![
                    format!("{inside} To read it from here, run"),
                    format!("  {}", address.port_forward(context)),
                    header.clone(),
                    url(&address.forwarded()),
                ],
            });
        }
        lines.iter().map(|line| comment(line)).collect()
    }
}

impl Cluster {
    /// `None` in a pod.
    pub fn context(&self) -> Option<&str> {
        (self.credentials != Credentials::InCluster).then_some(&self.name)
    }

    fn entry(&self) -> Vec<String> {
        let shown = || self.workloads.iter().take(MOST_NAMESPACES);
        let mut lines: Vec<_> =
            shown().map(|(namespace, all)| comment(&format!("In {namespace}: {}.", listed(all)))).collect();
        let more = self.workloads.len().saturating_sub(MOST_NAMESPACES);
        lines.extend((more > 0).then(|| comment(&format!("Other namespaces with workloads: {more}."))));
        lines.extend(["[[clusters]]".to_owned(), format!("name = {}", string(&self.name))]);
        if let Credentials::Kubeconfig { files, .. } = &self.credentials {
            let only = files.first().filter(|_| files.len() == 1).and_then(|file| portable(file));
            lines.push(
                only.map_or_else(
                    || comment("Its files are in KUBECONFIG."),
                    |it| format!("kubeconfig = {}", string(&it)),
                ),
            );
            lines.push(format!("context = {}", string(&self.name)));
        }
        let seen: Vec<_> = shown().map(|(namespace, _)| string(namespace)).collect();
        lines.extend(match &self.only {
            Some(only) => Some(format!("namespaces = [{}]", string(only))),
            None => seen.first().map(|_| comment(&format!("namespaces = [{}]  # to read no others", seen.join(", ")))),
        });
        lines
    }
}

/// A path that holds wherever the configuration is kept.
fn portable(file: &Path) -> Option<String> {
    let file = std::path::absolute(file).ok()?;
    let at_home = env::home_dir().and_then(|home| Some(Path::new("~").join(file.strip_prefix(home).ok()?)));
    at_home.unwrap_or(file).to_str().map(str::to_owned)
}

fn comment(text: &str) -> String {
    format!("# {}", text.replace(char::is_control, " "))
}

/// A JSON string is a TOML one, but for the one control character that JSON lets stand.
fn string(text: &str) -> String {
    serde_json::Value::from(text).to_string().replace('\u{7f}', "\\u007F")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outside_text_stays_text_in_a_string_and_in_a_comment() {
        for text in ["a\"\n[slack]\r\n", "C:\\Users\\ü '''", "\u{7f}\u{0}\u{1b}[2J\t"] {
            let file = format!("{}\nkey = {}", comment(text), string(text));
            let read: std::collections::BTreeMap<String, String> = toml::from_str(&file).unwrap();
            assert_eq!(read, [("key".to_owned(), text.to_owned())].into());
        }
    }
}
