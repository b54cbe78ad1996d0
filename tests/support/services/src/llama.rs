//! llama.cpp's server with a model so small that it is good only for wire formats.

use std::{
    env,
    path::{Path, PathBuf},
    process::Command,
};

use serde_json::{Value, json};

use crate::process::{Process, agent, answers, folder, free_address, port};

pub struct Llama {
    pub url: String,
    _process: Process,
}

impl Llama {
    pub fn start() -> Self {
        let home = env::var_os("SENTINEL_TEST_LLAMA").map(PathBuf::from);
        let home = home.expect("SENTINEL_TEST_LLAMA must be what tests/support/llama/install prints");
        let prepare = |_: &Path| {
            let (address, mut command) = (free_address(), Command::new(home.join("bin/llama-server")));
            command.arg("-m").arg(home.join("model.gguf")).arg("--chat-template-file").arg(home.join("template.jinja"));
            command.args(["--host", "127.0.0.1", "--port", port(&address), "--offline"]);
            command.args(["-c", "8000", "-np", "1", "-t", "1", "--cache-ram", "0", "--temp", "0"]);
            (command, format!("http://{address}"))
        };
        let (_process, url) = Process::start(folder("llama"), "KILL", prepare, |url| answers(&format!("{url}/health")));
        Self { url, _process }
    }

    /// The length of a chat request's prompt, by the model's own template and tokenizer.
    pub fn tokens_in(&self, request: &Value) -> usize {
        let post = |route: &str, body: &Value| -> Value {
            let mut reply = agent().post(format!("{}/{route}", self.url)).send(body.to_string()).unwrap();
            serde_json::from_str(&reply.body_mut().read_to_string().unwrap()).unwrap()
        };
        let text = json!({"content": post("apply-template", request)["prompt"], "parse_special": true});
        post("tokenize", &text)["tokens"].as_array().unwrap().len()
    }
}
