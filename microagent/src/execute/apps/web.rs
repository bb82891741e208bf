//! The web drivers, as a unit reaches them.

use std::time::{Duration, Instant};

use relaylab_browser::{AppOptions, DevTools, InPage, Letter, Mailbox, Site, WebApp};
use relaylab_protocol::{AppTarget, DriverKind, Mail, MailQuery, NewMail};
use relaylab_scenario::{Driver, DriverError};
use relaylab_script::Inbound;
use serde_json::Value;

use crate::calls::Remote;
use crate::execute::UnitRun;

type Result<T> = std::result::Result<T, DriverError>;

const LONGEST_PAUSE: Duration = Duration::from_millis(500);
const LOOK_UP_EVERY: Duration = Duration::from_millis(100);
/// For a TV to find the relay again after an outage.
const RECONNECT: Duration = Duration::from_secs(3);

pub(super) fn open<'a>(run: &'a UnitRun<'_>, target: &AppTarget, options: AppOptions) -> Result<Box<dyn Driver + 'a>> {
    let app = target.app.as_deref().unwrap_or_default();
    let page = target.app.as_deref().and_then(AppTarget::page);
    Ok(match (target.driver, page) {
        (DriverKind::InPage, _) => {
            let role = run.unit.roles.keys().next().cloned().unwrap_or_default();
            let (device, served) =
                (run.recorder.device_in(&role), (!target.is_direct).then(|| serve(run)).transpose()?);
            run.say(&format!("Driving {app} on {device}"));
            let address = served.clone().unwrap_or_else(|| app.into());
            Box::new(WebApp::new(InPage::new(Tv { run, role, device, served }, address, !target.is_direct), options))
        }
        (DriverKind::DevTools, _) => {
            let url = if page.is_some() { Some(serve(run)?) } else { target.app.clone() };
            Box::new(WebApp::new(DevTools::attach(target.address.as_deref().unwrap_or_default(), url)?, options))
        }
        (_, Some((page, rest))) => {
            let site = Site::Folder { root: run.workspace.root.clone(), page: page.into(), rest: rest.into() };
            Box::new(WebApp::new(DevTools::local(&site, false)?, options))
        }
        (_, None) => Box::new(WebApp::new(DevTools::local(&Site::Url(app.into()), false)?, options)),
    })
}

fn cancelled() -> DriverError {
    DriverError::Lab("cancelled".into())
}

fn relay<'a>(run: &'a UnitRun<'_>) -> Result<&'a Remote> {
    let offline = || DriverError::Lab("a TV gets a page of the pack from the relay, and this run has none".into());
    run.workspace.around.remote.as_ref().ok_or_else(offline)
}

/// The address at which the relay serves the unit's app.
fn serve(run: &UnitRun<'_>) -> Result<String> {
    let Remote { uplink, job } = relay(run)?;
    let served = run.workspace.wait(uplink.call(LONGEST_PAUSE, |client| client.serve_app(*job, run.task.unit)));
    served.ok_or_else(cancelled)?.map_err(|error| DriverError::Lab(format!("cannot serve the app: {error}")))
}

struct Tv<'a> {
    run: &'a UnitRun<'a>,
    role: String,
    device: String,
    served: Option<String>,
}

impl Tv<'_> {
    fn next_reply(&self, within: Duration) -> Result<Option<Value>> {
        let (control, deadline) = (&self.run.workspace.around.control, Instant::now() + within);
        while Instant::now() < deadline {
            match control.inbox.take(LOOK_UP_EVERY) {
                _ if control.is_cancelled() => return Err(cancelled()),
                Some(Inbound::Mail(mail)) if mail.topic == AppTarget::TOPIC && mail.from == self.role => {
                    return Ok(Some(mail.body));
                }
                Some(Inbound::Mail(mail)) if mail.topic == Mail::LOST && mail.body["role"] == *self.role => {
                    return Err(DriverError::Lab(mail.body["reason"].as_str().unwrap_or_default().into()));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

impl Mailbox for Tv<'_> {
    fn device(&self) -> &str {
        &self.device
    }

    fn send(&mut self, body: Value) -> Result<()> {
        let typed: String =
            body["strokes"].as_array().into_iter().flatten().filter_map(|stroke| stroke["text"].as_str()).collect();
        let plain = format!("{typed} {body}");
        let mut masked = plain.clone();
        self.run.recorder.mask.text(&mut masked);
        if masked != plain {
            return Err(DriverError::Unsupported("use a secret, as the relay stores mail; use a debug port".into()));
        }
        let mail = NewMail { key: uuid::Uuid::new_v4(), to: self.role.clone(), topic: AppTarget::TOPIC.into(), body };
        let Remote { uplink, job } = relay(self.run)?;
        let sent = self.run.workspace.wait(uplink.call(LONGEST_PAUSE, |client| client.send_mail(*job, &mail)));
        sent.ok_or_else(cancelled)?.map_err(|error| DriverError::Lab(format!("cannot reach {}: {error}", self.device)))
    }

    /// Silence counts against the app only if the relay was there to carry an answer.
    fn receive(&mut self, within: Duration) -> Result<Letter> {
        if let Some(reply) = self.next_reply(within)? {
            return Ok(Letter::Reply(reply));
        }
        let (Remote { uplink, job }, query) = (relay(self.run)?, MailQuery { after: i64::MAX as u64, wait_ms: 0 });
        self.run.workspace.wait(uplink.call(LONGEST_PAUSE, |client| client.read_mail(*job, &query)));
        if self.served.is_some() && self.served != Some(serve(self.run)?) {
            return Err(DriverError::Lab("the relay has restarted, and the app's origin with it".into()));
        }
        Ok(self.next_reply(RECONNECT)?.map_or(Letter::Silence, Letter::Reply))
    }
}
