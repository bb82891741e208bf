//! The link through the DevTools protocol. It keeps to few and old methods, for the sake of old TVs.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::*;
use parking_lot::Mutex;
use relaylab_scenario::{DriverError, PlatformEvent, Screenshot};
use serde_json::{Value, json};
use url::Url;

use super::folder::FolderServer;
use super::{AppOptions, Link, Result, Stroke};
use crate::{Browser, Error, Event, Options, PATIENCE, Page, debug_port};

/// A page that answers nothing for this long has halted.
const HALT: Duration = Duration::from_secs(8);
const LONGEST_PAUSE: Duration = Duration::from_millis(10);
const SCREEN: (u32, u32) = (1920, 1080);
const WEAK_NETWORK: (u32, u32) = (400, 50_000);
const INIT_MARK: &str = "relaylabHasInitialised";
const CLEAR_STORAGE: &str = "if (top === self) try { localStorage.clear(); sessionStorage.clear(); } catch (none) {}";

/// Where an app is.
#[derive(Clone, Debug)]
pub enum Site {
    Url(String),
    /// `page` is a path under `root`, and `rest` any query and fragment.
    Folder {
        root: PathBuf,
        page: String,
        rest: String,
    },
}

enum Host {
    Local {
        browser: Browser,
        target: Value,
        _server: Option<FolderServer>,
    },
    /// `home` is what the page showed before.
    DebugPort {
        home: String,
    },
}

/// Keeps the page on an origin.
#[derive(Default)]
struct Fence {
    origin: Option<url::Origin>,
    frame: Value,
    way_out: Option<String>,
}

pub struct DevTools {
    host: Host,
    page: Page,
    address: String,
    /// The method that removes each script, and its parameters.
    scripts: Vec<(&'static str, Value)>,
    probe: String,
    fence: Arc<Mutex<Fence>>,
    is_stuck: bool,
    has_launched: bool,
    has_simulated: bool,
    can_capture: bool,
    /// Then the page can tell by counting when the keys have come.
    has_only_our_keys: bool,
}

fn lab(error: impl ToString) -> DriverError {
    DriverError::Lab(error.to_string())
}

impl DevTools {
    /// A Chromium on this machine. Each launch starts with empty storage.
    pub fn local(site: &Site, is_shown: bool) -> Result<Self> {
        let (server, address) = match site {
            Site::Url(url) => (None, url.clone()),
            Site::Folder { root, page, rest } => {
                let server =
                    FolderServer::start(root).map_err(|error| lab(format!("cannot serve the app: {error}")))?;
                let mut url = Url::parse(&server.origin).map_err(lab)?;
                _ = url.path_segments_mut().map(|mut path| _ = path.clear().extend(page.split('/')));
                (Some(server), format!("{url}{rest}"))
            }
        };
        let size = format!("--window-size={},{}", SCREEN.0, SCREEN.1);
        let arguments = vec!["--autoplay-policy=no-user-gesture-required".into(), "--hide-scrollbars".into(), size];
        let browser = Browser::launch(&Options { arguments, is_shown, profile: None }).map_err(lab)?;
        let (page, target) = browser.new_page().map_err(lab)?;
        let mut link = Self::new(Host::Local { browser, target, _server: server }, page, address)?;
        link.has_only_our_keys = !is_shown;
        Ok(link)
    }

    /// The page at a debug port. With no `url`, a launch reloads what it shows. Its storage is left alone.
    pub fn attach(port: &str, url: Option<String>) -> Result<Self> {
        let page = debug_port::attach(port).map_err(lab)?;
        let shown = page.send("Runtime.evaluate", json!({"expression": "location.href"})).answer(HALT).map_err(lab)?;
        let home = shown["result"]["value"].as_str().unwrap_or_default().to_owned();
        Self::new(Host::DebugPort { home: home.clone() }, page, url.unwrap_or(home))
    }

    fn new(host: Host, page: Page, address: String) -> Result<Self> {
        let (scripts, probe, fence) = Default::default();
        let (is_stuck, has_launched, has_simulated, can_capture) = (false, false, false, true);
        let mut link = Self {
            host,
            page,
            address,
            scripts,
            probe,
            fence,
            is_stuck,
            has_launched,
            has_simulated,
            can_capture,
            has_only_our_keys: false,
        };
        let fence = link.fence.clone();
        link.page.connection.set_reflex(Box::new(move |event| reflex(event, &mut fence.lock())));
        link.prepare_page().map(|()| link)
    }

    fn is_local(&self) -> bool {
        matches!(self.host, Host::Local { .. })
    }

    fn prepare_page(&mut self) -> Result<()> {
        self.call("Page.enable", json!({}))?;
        if self.is_local() {
            self.page.set_viewport(SCREEN.0, SCREEN.1).map_err(lab)?;
            self.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}))?;
        }
        Ok(())
    }

    /// Tells the app's failures from the lab's.
    fn judge(&mut self, error: Error) -> DriverError {
        match error {
            Error::TimedOut { within, .. } => {
                self.is_stuck = true;
                // If the browser is silent too, the machine or the network is to blame.
                let is_alive = match &self.host {
                    Host::Local { browser, .. } => browser.call("Browser.getVersion", json!({})).is_ok(),
                    Host::DebugPort { .. } => !matches!(
                        self.page.send("Page.getNavigationHistory", json!({})).answer(HALT),
                        Err(Error::TimedOut { .. } | Error::Ended { .. })
                    ),
                };
                let silence = format!("its page answered nothing for {within:?}");
                if is_alive {
                    DriverError::Halted(silence)
                } else {
                    lab(format!("the browser is out of reach: {silence}"))
                }
            }
            Error::Refused { message, .. }
                if message.contains("crashed") || message.contains("Session with given id") =>
            {
                self.is_stuck = true;
                DriverError::Crashed("its page's process has ended".into())
            }
            error => lab(error),
        }
    }

    fn call(&mut self, method: &str, params: Value) -> Result<Value> {
        let answer = self.page.send(method, params).answer(HALT);
        answer.map_err(|error| self.judge(error))
    }

    /// `None` if the browser is too old for the method.
    fn try_call(&mut self, method: &str, params: Value) -> Result<Option<Value>> {
        let answer = self.page.send(method, params).answer(HALT);
        match answer {
            Err(Error::Refused { message, .. }) if !message.contains("crashed") => Ok(None),
            answer => answer.map(Some).map_err(|error| self.judge(error)),
        }
    }

    fn add_script(&mut self, source: &str) -> Result<()> {
        let added = match self.try_call("Page.addScriptToEvaluateOnNewDocument", json!({"source": source}))? {
            Some(id) => ("Page.removeScriptToEvaluateOnNewDocument", id),
            None => {
                let id = self.call("Page.addScriptToEvaluateOnLoad", json!({"scriptSource": source}))?;
                ("Page.removeScriptToEvaluateOnLoad", id)
            }
        };
        self.scripts.push(added);
        Ok(())
    }

    fn revive(&mut self) -> Result<()> {
        match &mut self.host {
            Host::Local { browser, target, .. } => {
                _ = browser.call("Target.closeTarget", json!({"targetId": target}));
                (self.page, *target) = browser.new_page().map_err(lab)?;
                self.scripts.clear();
            }
            Host::DebugPort { .. } => _ = self.try_call("Runtime.terminateExecution", json!({}))?,
        }
        self.is_stuck = false;
        self.prepare_page()
    }

    fn navigate(&mut self, url: &str) -> Result<Value> {
        let answer = self.page.send("Page.navigate", json!({"url": url})).answer(PATIENCE).map_err(lab)?;
        match answer["errorText"].as_str() {
            Some(reason) => Err(lab(Error::Load { url: url.into(), reason: reason.into() })),
            None => Ok(answer),
        }
    }

    fn evaluate(&mut self, expression: &str) -> Result<Value> {
        let answer = self.try_call("Runtime.evaluate", json!({"expression": expression, "returnByValue": true}))?;
        // A navigation destroys the context that the expression was to run in.
        Ok(answer.map_or(Value::Null, |mut answer| answer["result"]["value"].take()))
    }

    fn set_network(&mut self, is_offline: bool, (latency, throughput): (u32, u32)) -> Result<Option<Value>> {
        let rate = if throughput == 0 { -1 } else { i64::from(throughput) };
        let conditions =
            json!({"offline": is_offline, "latency": latency, "downloadThroughput": rate, "uploadThroughput": rate});
        self.try_call("Network.enable", json!({}))?;
        self.try_call("Network.emulateNetworkConditions", conditions)
    }

    /// A page whose focus is emulated counts as shown.
    fn set_awake(&mut self, is_awake: bool) -> Result<Option<Value>> {
        self.try_call("Emulation.setFocusEmulationEnabled", json!({"enabled": false}))?;
        let state =
            self.try_call("Page.setWebLifecycleState", json!({"state": if is_awake { "active" } else { "frozen" }}));
        self.try_call("Emulation.setFocusEmulationEnabled", json!({"enabled": is_awake}))?;
        state
    }

    fn undo_simulations(&mut self) -> Result<()> {
        if std::mem::take(&mut self.has_simulated) {
            self.set_network(false, (0, 0))?;
            self.set_awake(true)?;
        }
        Ok(())
    }

    fn remove_scripts(&mut self, count: usize) -> Result<()> {
        let removed: Vec<_> = self.scripts.drain(..count).collect();
        removed.into_iter().try_for_each(|(method, id)| self.try_call(method, id).map(drop))
    }
}

fn reflex(Event { method, params }: &Event, fence: &mut Fence) -> Option<(&'static str, Value)> {
    match method.as_str() {
        "Page.javascriptDialogOpening" => Some(("Page.handleJavaScriptDialog", json!({"accept": true}))),
        "Fetch.requestPaused" => {
            let (id, url) = (&params["requestId"], params["request"]["url"].as_str().unwrap_or_default());
            let is_foreign = |origin: &url::Origin| Url::parse(url).is_ok_and(|url| url.origin() != *origin);
            if params["frameId"] != fence.frame || !fence.origin.as_ref().is_some_and(is_foreign) {
                return Some(("Fetch.continueRequest", json!({"requestId": id})));
            }
            fence.way_out = Some(url.into());
            Some(("Fetch.failRequest", json!({"requestId": id, "errorReason": "Aborted"})))
        }
        _ => None,
    }
}

impl Link for DevTools {
    fn launch(&mut self, options: &AppOptions, request: &Value) -> Result<Value> {
        if self.is_stuck {
            self.revive()?;
        }
        self.undo_simulations()?;
        self.remove_scripts(self.scripts.len())?;
        // The app may redirect at its start, and where it lands is its origin.
        let landed = self.fence.lock().origin.take().or(Url::parse(&self.address).ok().map(|url| url.origin()));
        let clears = self.is_local() && self.has_launched;
        if clears {
            let origin = landed.map(|origin| origin.ascii_serialization());
            let types = "cookies,indexeddb,service_workers,cache_storage";
            self.try_call("Storage.clearDataForOrigin", json!({"origin": origin, "storageTypes": types}))?;
            self.add_script(CLEAR_STORAGE)?;
        }
        self.probe = relaylab_web::probe_script(&json!(options.events).to_string());
        self.add_script(&self.probe.clone())?;
        options
            .init_script
            .iter()
            .try_for_each(|script| self.add_script(&format!("{script}\n;window.{INIT_MARK} = true")))?;
        // An address that differs only in its fragment would load nothing.
        if self.address.contains('#') {
            self.navigate("about:blank")?;
        }
        // Old browsers answer before the new page is there.
        self.evaluate("window.relaylabIsLeaving = true")?;
        let frame = self.navigate(&self.address.clone())?["frameId"].take();
        let answer = self.exchange(&[], request)?;
        self.remove_scripts(usize::from(clears))?;
        self.has_launched = true;
        if options.init_script.is_some() && self.evaluate(&format!("window.{INIT_MARK}"))? != true {
            return Err(lab("the init script did not run to its end; check it for a syntax error or an exception"));
        }
        let origin = self.evaluate("location.href")?.as_str().and_then(|url| Some(Url::parse(url).ok()?.origin()));
        if options.is_fenced && origin.as_ref().is_some_and(url::Origin::is_tuple) {
            *self.fence.lock() = Fence { origin, frame, way_out: None };
            self.try_call("Fetch.enable", json!({"patterns": [{"resourceType": "Document"}]}))?;
        }
        Ok(answer)
    }

    fn exchange(&mut self, strokes: &[Stroke], request: &Value) -> Result<Value> {
        let page = self.page.clone();
        let calls: Vec<_> = strokes.iter().flat_map(|stroke| page.send_key(stroke)).collect();
        let along = (self.has_only_our_keys && !strokes.is_empty()).then(|| {
            let expression = format!("relaylabProbeAfterKeys({request}, {})", strokes.len());
            page.send(
                "Runtime.evaluate",
                json!({"expression": expression, "returnByValue": true, "awaitPromise": true}),
            )
        });
        calls.into_iter().try_for_each(|call| call.answer(HALT).map(drop)).map_err(|error| self.judge(error))?;
        page.take_events();
        match along.map(|call| call.answer(HALT)) {
            Some(Ok(mut answer)) if answer["result"]["value"].is_object() && answer["exceptionDetails"].is_null() => {
                return Ok(answer["result"]["value"].take());
            }
            Some(Err(error @ Error::TimedOut { .. })) => return Err(self.judge(error)),
            _ => {}
        }
        let expression =
            format!("window.relaylabIsLeaving ? null : window.relaylabProbe ? relaylabProbe({request}) : false");
        let start = Instant::now();
        while start.elapsed() < PATIENCE {
            match self.evaluate(&expression)? {
                Value::Null => std::thread::sleep((start.elapsed() / 8).min(LONGEST_PAUSE)),
                // The browser's own pages do not get it by themselves.
                Value::Bool(_) => _ = self.evaluate(&self.probe.clone())?,
                answer => return Ok(answer),
            }
        }
        Err(DriverError::Halted(format!("its page was still loading after {PATIENCE:?}")))
    }

    fn simulate(&mut self, event: PlatformEvent) -> Result<()> {
        self.has_simulated = true;
        let done = match event {
            PlatformEvent::NetworkLost => self.set_network(true, (0, 0)),
            PlatformEvent::NetworkWeak => self.set_network(false, WEAK_NETWORK),
            PlatformEvent::NetworkOk => self.set_network(false, (0, 0)),
            PlatformEvent::Suspend | PlatformEvent::Resume => self.set_awake(event == PlatformEvent::Resume),
            PlatformEvent::BatteryLow | PlatformEvent::BatteryOk => Ok(None),
        };
        done?.map(drop).ok_or(DriverError::cannot_cause(event))
    }

    fn screenshot(&mut self) -> Result<Screenshot> {
        let cannot = || DriverError::Unsupported("take a screenshot of this page".into());
        if self.is_stuck || !self.can_capture {
            return Err(cannot());
        }
        let mut wanted = json!({"format": "jpeg", "quality": 70});
        if self.is_local() {
            // At half its size a TV's screen is still easy to read, and takes half as long.
            let seen = self.call("Page.getLayoutMetrics", json!({}))?["cssVisualViewport"].take();
            wanted["clip"] =
                json!({"x": seen["pageX"], "y": seen["pageY"], "width": SCREEN.0, "height": SCREEN.1, "scale": 0.5});
        }
        let shot = self.page.send("Page.captureScreenshot", wanted).answer(HALT);
        // On some TVs it hangs every time.
        self.can_capture = self.is_local() || shot.is_ok();
        let bytes =
            shot.ok().and_then(|shot| BASE64_STANDARD.decode(shot["data"].as_str()?).ok()).ok_or_else(cannot)?;
        Ok(Screenshot { extension: if bytes.starts_with(b"\x89PNG") { "png" } else { "jpg" }.into(), bytes })
    }

    fn memory(&mut self) -> Result<u64> {
        self.try_call("HeapProfiler.collectGarbage", json!({}))?;
        let used = self.try_call("Runtime.getHeapUsage", json!({}))?.and_then(|usage| usage["usedSize"].as_f64());
        used.map(|bytes| bytes as u64).ok_or_else(|| DriverError::Unsupported("measure the app's memory".into()))
    }

    fn take_way_out(&mut self) -> Option<String> {
        self.fence.lock().way_out.take()
    }
}

impl Drop for DevTools {
    fn drop(&mut self) {
        let Host::DebugPort { home } = &self.host else { return };
        let home = home.clone();
        self.fence.lock().origin = None;
        let mut restore = || {
            self.is_stuck.then(|| self.revive()).transpose()?;
            self.undo_simulations()?;
            self.remove_scripts(self.scripts.len())?;
            self.call("Page.navigate", json!({"url": home}))
        };
        let _the_next_launch_starts_afresh_anyway = restore();
        self.page.connection.hang_up();
    }
}
