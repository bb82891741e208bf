//! The browser's process: its start and its end.

use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Stdio};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::connection::Connection;
use crate::{Error, PATIENCE, Page, Result, find, system};

const FLAGS: [&str; 17] = [
    // The browser ends when this pipe closes, so it cannot outlive a parent that is killed.
    "--remote-debugging-pipe",
    "--no-startup-window",
    "--no-first-run",
    "--no-default-browser-check",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-component-extensions-with-background-pages",
    "--disable-default-apps",
    "--disable-extensions",
    "--disable-sync",
    "--disable-breakpad",
    // The address bar's own pages would double the cost of a start. With the last of these, each key would hold up the
    // page's tasks until the next frame.
    "--disable-features=Translate,OptimizationHints,MediaRouter,NetworkTimeServiceQuerying,AutofillServerCommunication,\
     WebUIOmniboxPopup,WebUIOmniboxAimPopup,PreloadTopChromeWebUI,SpareRendererForSitePerProcess,BackForwardCache,\
     DeferRendererTasksAfterInput",
    "--disable-background-timer-throttling",
    "--disable-renderer-backgrounding",
    "--password-store=basic",
    "--use-mock-keychain",
    "--mute-audio",
];

const KEPT_OUTPUT_BYTES: usize = 4 << 10;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Where cookies and storage are kept; by default, a folder that goes with the browser.
    pub profile: Option<PathBuf>,
    /// More of Chromium's own options.
    pub arguments: Vec<String>,
    /// Whether it has a window on the desktop.
    pub is_shown: bool,
}

/// A headless Chromium. Dropping it kills it, with all its children.
pub struct Browser {
    child: Option<Child>,
    connection: Arc<Connection>,
    _scratch: TempDir,
}

impl Browser {
    /// Starts the browser that [`find`] finds, without a page.
    pub fn launch(options: &Options) -> Result<Self> {
        let program = find()?;
        let name = || program.display().to_string();
        let (mut browser, last_output) =
            Self::spawn(&program, options).map_err(|source| Error::Start { program: name(), source })?;
        if let Err(cause) = browser.call("Browser.getVersion", json!({})) {
            browser.kill();
            let output = last_output.recv_timeout(Duration::from_secs(2)).unwrap_or_default();
            return Err(Error::NeverAnswered { program: name(), cause: cause.into(), output });
        }
        Ok(browser)
    }

    fn spawn(program: &Path, options: &Options) -> io::Result<(Self, mpsc::Receiver<String>)> {
        let scratch = tempfile::Builder::new().prefix("rl-").tempdir()?;
        let mut profile = OsString::from("--user-data-dir=");
        profile.push(options.profile.clone().unwrap_or_else(|| scratch.path().join("profile")));
        let ((answers, answers_end), (output, output_end)) = (io::pipe()?, io::pipe()?);
        let mut command = system::command_with_pipes(program)?;
        command.args((!options.is_shown).then_some("--headless"));
        command.args(FLAGS).arg(profile);
        command.args(&options.arguments);
        // A killed browser leaves its temporary files behind.
        command.env("TMPDIR", scratch.path());
        let mut child = command.stdin(Stdio::piped()).stdout(answers_end).stderr(output_end).spawn()?;
        // Over pipes, a zero byte ends each message.
        let mut input = child.stdin.take().expect("standard input is piped");
        let send = move |message: String| input.write_all((message + "\0").as_bytes()).is_ok();
        let connection = Connection::open(Box::new(send), BufReader::new(answers).split(0).map_while(io::Result::ok));
        let (sender, last_output) = mpsc::channel();
        std::thread::spawn(move || sender.send(tail(output)));
        Ok((Self { child: Some(child), connection, _scratch: scratch }, last_output))
    }

    /// Opens `url` in a window of its own, so that it counts as visible, and waits until it has loaded.
    pub fn open(&self, url: &str) -> Result<Page> {
        let (page, _) = self.new_page()?;
        page.navigate(url)?;
        Ok(page)
    }

    /// An empty page, and its target's id.
    pub(crate) fn new_page(&self) -> Result<(Page, Value)> {
        let mut target = self.call("Target.createTarget", json!({"url": "about:blank", "newWindow": true}))?;
        Ok((Page::attach(self.connection.clone(), &target["targetId"])?, target["targetId"].take()))
    }

    /// Calls a method of the DevTools protocol that concerns the whole browser.
    pub fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.connection.send("", method, params).answer(PATIENCE)
    }

    /// The id of its process, which on Unix leads a group.
    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    pub fn is_running(&self) -> bool {
        self.child.is_some() && !self.connection.is_closed()
    }

    /// Ends the browser as a crash would: what it has not yet written to its profile is lost.
    pub fn kill(&mut self) {
        // The child is reaped only here, so its group's id cannot have passed to another process.
        if let Some(mut child) = self.child.take() {
            let _it_may_have_ended = (system::kill_with_children(&mut child), child.wait());
        }
    }

    /// Ends the browser in good order, so that its profile is complete.
    pub fn close(self) {
        // Once it has begun to close, it answers nothing more, and the pipe's end ends the wait.
        let deadline = std::time::Instant::now() + PATIENCE;
        while self.call("Browser.close", json!({})).is_ok() && std::time::Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.kill();
    }
}

fn tail(mut output: impl Read) -> String {
    let (mut kept, mut buffer) = (Vec::new(), [0; KEPT_OUTPUT_BYTES]);
    while let Ok(read @ 1..) = output.read(&mut buffer) {
        kept.extend_from_slice(&buffer[..read]);
        kept.drain(..kept.len().saturating_sub(KEPT_OUTPUT_BYTES));
    }
    String::from_utf8_lossy(&kept).trim().into()
}
