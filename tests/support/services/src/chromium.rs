//! Headless Chromium, driven through ChromeDriver as a person would: by pointing and by typing.

use std::{fs, os::unix::fs::MetadataExt, path::Path, process::Command};

use serde_json::{Value, json};

use crate::process::{Process, agent, answers, eventually, folder, free_address, port};

/// It looks no host up, so nothing that a page or the browser does can leave loopback.
const ARGUMENTS: [&str; 10] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];
/// WebDriver's name for the field that identifies an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

pub struct Chromium {
    session: String,
    driver: Process,
}

impl Chromium {
    pub const TAB: char = '\u{e004}';
    pub const ENTER: char = '\u{e007}';
    pub const ESCAPE: char = '\u{e00c}';

    pub fn start() -> Self {
        let prepare = |folder: &Path| {
            let (address, mut command) = (free_address(), Command::new("chromedriver"));
            command.arg(format!("--port={}", port(&address))).env("TMPDIR", folder);
            (command, format!("http://{address}"))
        };
        let (driver, url) =
            Process::start(folder("chromium"), "TERM", prepare, |url| answers(&format!("{url}/status")));
        // Chromium has no sandbox for root, and will not start as root with one.
        let is_root = fs::metadata(driver.folder()).unwrap().uid() == 0;
        let arguments = Vec::from_iter(ARGUMENTS.into_iter().chain(is_root.then_some("--no-sandbox")));
        let options = json!({"args": arguments, "prefs": {"download.default_directory": driver.folder()}});
        let wanted = json!({"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}});
        let started = post(&format!("{url}/session"), &json!({"capabilities": {"alwaysMatch": wanted}})).unwrap();
        let browser = Self { session: format!("{url}/session/{}", started["sessionId"].as_str().unwrap()), driver };
        browser.set_width(1280);
        browser
    }

    pub fn set_width(&self, width: u32) {
        let size = json!({"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": false});
        self.ask("/goog/cdp/execute", &json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": size})).unwrap();
    }

    pub fn open(&self, url: &str) {
        self.ask("/url", &json!({"url": url})).unwrap();
    }

    /// The value of an expression in the page.
    pub fn evaluate(&self, expression: &str) -> Value {
        self.try_to_evaluate(expression).unwrap()
    }

    /// Waits until an element that is on show has these words, and gives its text.
    pub fn sees(&self, selector: &str, words: &str) -> String {
        let shown = format!("[...document.querySelectorAll({})].filter(it => it.checkVisibility())", json!(selector));
        let text = format!("{shown}.map(it => it.textContent).find(it => it.includes({}))", json!(words));
        eventually(&format!("{words:?} in {selector}"), || Some(self.try_to_evaluate(&text).ok()?.as_str()?.to_owned()))
    }

    pub fn click(&self, selector: &str) {
        self.sees(selector, "");
        let element = self.ask("/element", &json!({"using": "css selector", "value": selector})).unwrap();
        self.ask(&format!("/element/{}/click", element[ELEMENT].as_str().unwrap()), &json!({})).unwrap();
    }

    /// To whatever has the focus.
    pub fn press(&self, keys: impl IntoIterator<Item = char>) {
        let strokes = keys.into_iter().flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.ask("/actions", &json!({"actions": [keyboard]})).unwrap();
    }

    pub fn tab_to(&self, selector: &str) {
        let has_focus = || self.evaluate(&format!("document.activeElement.matches({})", json!(selector))) == true;
        let reached = (0..200).any(|_| {
            self.press([Self::TAB]);
            has_focus()
        });
        assert!(reached, "the keyboard does not reach {selector}");
    }

    /// The errors and warnings since it was last asked.
    pub fn complaints(&self) -> Vec<String> {
        let log = self.ask("/se/log", &json!({"type": "browser"})).unwrap();
        let grave = log.as_array().unwrap().iter().filter(|it| it["level"] == "SEVERE" || it["level"] == "WARNING");
        grave.map(|it| it["message"].as_str().unwrap().to_owned()).collect()
    }

    pub fn downloaded(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.driver.folder().join(name)).ok().filter(|text| !text.is_empty());
        eventually(name, read)
    }

    fn try_to_evaluate(&self, expression: &str) -> Result<Value, Value> {
        self.ask("/execute/sync", &json!({"script": format!("return {expression}"), "args": []}))
    }

    fn ask(&self, path: &str, body: &Value) -> Result<Value, Value> {
        post(&format!("{}{path}", self.session), body)
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let _ = agent().delete(&self.session).call();
    }
}

fn post(url: &str, body: &Value) -> Result<Value, Value> {
    let request = agent().post(url).config().http_status_as_error(false).build();
    let mut reply = request.content_type("application/json").send(body.to_string()).unwrap();
    let value = serde_json::from_str::<Value>(&reply.body_mut().read_to_string().unwrap()).unwrap()["value"].take();
    if reply.status().is_success() { Ok(value) } else { Err(value) }
}
