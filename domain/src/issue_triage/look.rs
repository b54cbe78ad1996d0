//! What a model may read while it triages. Each look stays within the one repository.

use std::fmt;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    Redacted,
    model::{Function, arguments_given},
    text,
};

#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Look {
    SearchIssues {
        words: Redacted,
    },
    ReadIssue {
        number: u64,
    },
    ReadPath {
        #[serde(default)]
        path: Redacted,
        from_line: Option<usize>,
    },
    ListCommits {
        #[serde(default)]
        path: Redacted,
    },
    RecallIncidents {
        words: Redacted,
    },
}

impl Look {
    pub fn functions(may_recall: bool) -> Vec<Function> {
        let (text, number) = (json!({"type": "string"}), json!({"type": "integer"}));
        let function = |name: &str, description, properties: Value, required: &str| Function {
            name: name.to_owned(),
            description,
            parameters: json!({"type": "object", "properties": properties, "required": [required]}),
        };
        let words = json!({"words": text});
        let mut functions = vec![
            function("search_issues", "Find issues that have all of a few words.", words.clone(), "words"),
            function("read_issue", "Read an issue and its comments.", json!({"number": number}), "number"),
            function(
                "read_path",
                "Read a file or list a folder. The root is \"/\".",
                json!({"path": text, "from_line": number}),
                "path",
            ),
            function("list_commits", "List the latest commits that touch a path.", json!({"path": text}), "path"),
        ];
        let recall = function("recall_incidents", "Find past incidents that have all of a few words.", words, "words");
        functions.extend(may_recall.then_some(recall));
        functions
    }

    /// `arguments` is JSON.
    pub fn read(name: &str, arguments: &str) -> Result<Self, Redacted> {
        let given = arguments_given(arguments);
        let given: serde_json::Map<_, _> =
            serde_json::from_str(given).map_err(|_| text!("its arguments are not a JSON object"))?;
        serde_json::from_value(json!({name: given})).map_err(|error| Redacted::at_most(200, error.to_string()))
    }
}

impl fmt::Display for Look {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SearchIssues { words } => write!(f, "search_issues({words:.100})"),
            Self::ReadIssue { number } => write!(f, "read_issue({number})"),
            Self::ReadPath { path, from_line: None } => write!(f, "read_path({path:.200})"),
            Self::ReadPath { path, from_line: Some(line) } => write!(f, "read_path({path:.200}, {line})"),
            Self::ListCommits { path } => write!(f, "list_commits({path:.200})"),
            Self::RecallIncidents { words } => write!(f, "recall_incidents({words:.100})"),
        }
    }
}
