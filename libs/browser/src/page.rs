//! One page of a browser.

use std::sync::Arc;
use std::time::{Duration, Instant};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::connection::{Call, Connection};
use crate::{Error, Event, Key, PATIENCE, Result};

const POLL: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColorScheme {
    Light,
    Dark,
}

/// Stays open until it is closed or its browser ends. No call waits longer than a minute.
#[derive(Clone)]
pub struct Page {
    pub(crate) connection: Arc<Connection>,
    pub(crate) session: String,
}

impl Page {
    pub(crate) fn attach(connection: Arc<Connection>, target: &Value) -> Result<Self> {
        let params = json!({"targetId": target, "flatten": true});
        let attached = connection.send("", "Target.attachToTarget", params).answer(PATIENCE)?;
        Ok(Self { connection, session: attached["sessionId"].as_str().unwrap_or_default().into() })
    }

    /// Calls any method of the DevTools protocol on this page.
    pub fn call(&self, method: &str, params: Value) -> Result<Value> {
        self.send(method, params).answer(PATIENCE)
    }

    pub(crate) fn send<'a>(&'a self, method: &'a str, params: Value) -> Call<'a> {
        self.connection.send(&self.session, method, params)
    }

    /// The notifications since the last call. Enable their domain first, as with `Runtime.enable`.
    pub fn take_events(&self) -> Vec<Event> {
        self.connection.take_events(&self.session)
    }

    /// Goes to `url`, and waits until it has loaded.
    pub fn navigate(&self, url: &str) -> Result<()> {
        // The answer comes once the new document has taken the place of the old one.
        if let Some(reason) = self.call("Page.navigate", json!({"url": url}))?["errorText"].as_str() {
            return Err(Error::Load { url: url.into(), reason: reason.into() });
        }
        self.wait_for("document.readyState === 'complete'").map(drop)
    }

    /// The value of a JavaScript expression, as JSON. A promise is awaited.
    pub fn evaluate(&self, expression: &str) -> Result<Value> {
        let params = json!({"expression": expression, "returnByValue": true, "awaitPromise": true});
        let mut answer = self.call("Runtime.evaluate", params)?;
        if let Some(details) = answer.get("exceptionDetails") {
            let thrown = &details["exception"];
            return Err(Error::Threw(thrown["description"].as_str().map_or(thrown["value"].to_string(), Into::into)));
        }
        Ok(answer["result"]["value"].take())
    }

    /// Evaluates `expression` until it is truthy, through any navigation, and gives that value.
    pub fn wait_for(&self, expression: &str) -> Result<Value> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let last = match self.evaluate(expression) {
                Ok(value) if is_truthy(&value) => return Ok(value),
                Ok(value) => value.to_string(),
                // A navigation destroys the context in which the expression runs.
                Err(error @ (Error::Refused { .. } | Error::Threw(_))) => error.to_string(),
                Err(error) => return Err(error),
            };
            if Instant::now() >= deadline {
                return Err(Error::TimedOut { what: format!("`{expression}` (last: {last})"), within: PATIENCE });
            }
            std::thread::sleep(POLL);
        }
    }

    /// Presses and releases a key: one character, or a name such as `Enter`, `Tab` or `ArrowDown`.
    pub fn press(&self, name: &str) -> Result<()> {
        self.press_key(&name.parse()?)
    }

    pub fn press_key(&self, key: &Key) -> Result<()> {
        self.send_key(key).into_iter().try_for_each(|call| call.answer(PATIENCE).map(drop))
    }

    pub(crate) fn send_key(&self, key: &Key) -> [Call<'_>; 2] {
        let place = if key.name.len() > 1 && key.name != "Unidentified" { key.name.as_str() } else { "" };
        [("keyDown", key.text.as_str()), ("keyUp", "")].map(|(kind, text)| {
            let event =
                json!({"type": kind, "key": key.name, "code": place, "windowsVirtualKeyCode": key.code, "text": text});
            self.send("Input.dispatchKeyEvent", event)
        })
    }

    /// Types into the element that has the focus.
    pub fn type_text(&self, text: &str) -> Result<()> {
        self.call("Input.insertText", json!({"text": text})).map(drop)
    }

    /// Waits for a visible element that matches a CSS selector, and clicks its middle with the mouse.
    pub fn click(&self, selector: &str) -> Result<()> {
        let middle = self.wait_for(&format!(
            "(function (element) {{
                if (!element) return null;
                element.scrollIntoView({{block: 'center', inline: 'center'}});
                var box = element.getClientRects()[0];
                return box && [box.left + box.width / 2, box.top + box.height / 2];
            }})(document.querySelector({}))",
            json!(selector)
        ))?;
        for kind in ["mousePressed", "mouseReleased"] {
            let event = json!({"type": kind, "x": middle[0], "y": middle[1], "button": "left", "clickCount": 1});
            self.call("Input.dispatchMouseEvent", event)?;
        }
        Ok(())
    }

    /// In CSS pixels.
    pub fn set_viewport(&self, width: u32, height: u32) -> Result<()> {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.call("Emulation.setDeviceMetricsOverride", metrics).map(drop)
    }

    pub fn set_color_scheme(&self, scheme: ColorScheme) -> Result<()> {
        let value = if scheme == ColorScheme::Dark { "dark" } else { "light" };
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": value}]});
        self.call("Emulation.setEmulatedMedia", features).map(drop)
    }

    /// The viewport as a PNG.
    pub fn screenshot(&self) -> Result<Vec<u8>> {
        const METHOD: &str = "Page.captureScreenshot";
        let shot = self.call(METHOD, json!({"format": "png"}))?;
        let decoded = BASE64_STANDARD.decode(shot["data"].as_str().unwrap_or_default());
        decoded.map_err(|error| Error::Refused { method: METHOD.into(), message: error.to_string() })
    }

    pub fn close(self) -> Result<()> {
        self.call("Page.close", json!({})).map(drop)
    }
}

fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == 0 || *value == "")
}
