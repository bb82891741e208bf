//! One test, from its first step to its verdict.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use relaylab_protocol::{Judgement, Millis, OtaProtocol, OtaTest, Outcome, Properties, Status, Step, StepName};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::expectation::Setback;
use crate::offer::{Offer, Progress};
use crate::timeline::Timeline;
use crate::{Bench, Request, Setting, StepEnd, expectation};

/// Mender sends its log after its failure.
const LOG_PATIENCE: Duration = Duration::from_secs(2);
const UNEXPLAINED_WAIT: Duration = Duration::from_secs(2);
/// A check that a reboot interrupts is made again, this often at most.
const MOST_INTERRUPTIONS: u32 = 3;

pub struct Session {
    test: OtaTest,
    setting: Setting,
    pub(crate) timeline: Arc<Timeline>,
    offer: Mutex<Option<Arc<Offer>>>,
    fate: Mutex<DeviceFate>,
}

pub struct Ending {
    /// With the timeline as its log.
    pub outcome: Outcome,
    pub fate: DeviceFate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum DeviceFate {
    /// It downloaded nothing.
    Untouched,
    /// It downloaded an update, and was heard from afterwards.
    Returned,
    /// Its update client, or its agent, never turned up.
    Absent,
    /// It downloaded an update, and has not been heard from since.
    Lost,
}

type Passed = Result<(), Setback>;

impl Session {
    pub fn new(test: OtaTest, setting: Setting) -> Self {
        let (timeline, fate) = (Arc::new(Timeline::new()), Mutex::new(DeviceFate::Untouched));
        Self { test, setting, timeline, offer: Mutex::default(), fate }
    }

    pub(crate) fn current_offer(&self) -> Option<Arc<Offer>> {
        self.offer.lock().clone()
    }

    pub async fn run(&self, bench: &impl Bench) -> Ending {
        let mut outcome = self
            .conduct(bench)
            .await
            .err()
            .map(|setback| Outcome::of_unit(setback.status, setback.message))
            .unwrap_or_else(|| {
                let is_by_report = self.command(StepName::Verify).is_none()
                    && !self.test.offers.iter().all(|offer| offer.is_interactive());
                let message = is_by_report.then(|| "judged by the device's own report, with no `verify` step".into());
                Outcome { message, ..Outcome::new(None, Status::Passed) }
            });
        outcome.message = outcome.message.map(|message| self.timeline.masked(&message));
        (outcome.duration_ms, outcome.log) = (Some(self.timeline.seconds() * 1000.0), self.timeline.take());
        Ending { outcome, fate: *self.fate.lock() }
    }

    async fn conduct(&self, bench: &impl Bench) -> Passed {
        let Self { test, setting, .. } = self;
        if let Some(step) = StepName::ALL.iter().find(|step| !setting.has_agent && self.command(**step).is_some()) {
            return Err(Setback::new(
                Status::Skipped,
                format!("its `{step}` step needs a micro-agent on {}", setting.device),
            ));
        }
        if setting.is_unattended && test.offers.iter().any(|offer| offer.is_interactive()) {
            return Err(Setback::new(Status::Skipped, "it needs a tester, and the run is unattended"));
        }
        let mut offers = Vec::new();
        for spec in &test.offers {
            offers.push(Arc::new(Offer::prepare(test.protocol, spec, setting, &self.timeline).await?));
        }
        let judged = tokio::select! {
            judged = self.judge(bench, &offers) => judged,
            () = bench.cancelled() => Err(match offers.iter().any(|offer| offer.progress.borrow().sent > 0) {
                true => Setback::new(Status::Error, "cancelled after the download had begun; check the device's state"),
                false => Setback::new(Status::NotRun, "cancelled"),
            }),
        };
        offers.iter().for_each(|offer| offer.update(|progress| progress.is_closed = true));
        // A device that is gone can restore nothing.
        let is_gone = *self.fate.lock() >= DeviceFate::Absent;
        let restored = match self.command(StepName::Restore) {
            Some(_) if is_gone => Err(Setback::new(Status::Error, "the `restore` step was not run")),
            _ => self.step(bench, StepName::Restore).await,
        };
        both(judged, restored)
    }

    async fn judge(&self, bench: &impl Bench, offers: &[Arc<Offer>]) -> Passed {
        self.step(bench, StepName::Before).await?;
        let mut reported = Ok(());
        for (number, offer) in (1..).zip(offers) {
            self.timeline.add(&format!("offering {} ({} bytes)", offer.file_name(), offer.size));
            self.offer.lock().replace(offer.clone());
            let decided = self.decide(bench, offer).await;
            offer.update(|progress| progress.is_closed = true);
            reported = both(decided, self.await_return(bench, offer).await);
            if let Err(setback) = &mut reported {
                if offers.len() > 1 {
                    setback.message.insert_str(0, &format!("offer {number} of {}: ", offers.len()));
                }
                break;
            }
        }
        let is_skipped = reported.as_ref().is_err_and(|setback| setback.status == Status::Skipped);
        if is_skipped || *self.fate.lock() >= DeviceFate::Absent {
            return reported;
        }
        both(reported, self.step(bench, StepName::Verify).await)
    }

    /// Waits for whichever decides first: the device's reports, the tester, a failed trigger, or the clock.
    async fn decide(&self, bench: &impl Bench, offer: &Offer) -> Passed {
        let deadline = Instant::now() + self.setting.timeout;
        let link = offer.link(&self.setting.origin);
        let mut progress = offer.progress.subscribe();
        let is_verified = self.command(StepName::Verify).is_some();
        let is_first = self.test.offers.first() == Some(&offer.spec);
        let by_reports = async {
            loop {
                let now = progress.borrow_and_update().clone();
                if let Some(judged) = (!offer.spec.is_interactive())
                    .then(|| expectation::judge(offer, &now, is_verified, is_first))
                    .flatten()
                {
                    return judged;
                }
                let silent_from = now.heard.filter(|_| now.is_delivered && offer.protocol.is_polled());
                let gone_at = silent_from.map_or(deadline, |heard| heard + self.test.reboot_timeout.as_duration());
                if timeout_at(gone_at.min(deadline), progress.changed()).await.is_err() && gone_at < deadline {
                    return Err(Setback::new(Status::Failed, format!("it went silent; {}", last_seen(offer, &now))));
                }
                if Instant::now() >= deadline {
                    let limit = Millis(self.setting.timeout.as_millis() as u64);
                    let last = last_seen(offer, &offer.progress.borrow());
                    return Err(Setback::new(Status::Failed, format!("timed out after {limit}; {last}")));
                }
            }
        };
        let by_trigger = async {
            self.step(bench, StepName::Trigger).await?;
            std::future::pending().await
        };
        tokio::select! {
            biased;
            judged = by_reports => judged,
            failed = by_trigger => failed,
            judged = self.consult(bench, offer, link) => judged,
        }
    }

    async fn consult(&self, bench: &impl Bench, offer: &Offer, link: Option<String>) -> Passed {
        let (spec, device) = (&offer.spec, &self.setting.device);
        let is_interactive = spec.is_interactive();
        let is_automatic =
            self.command(StepName::Trigger).is_some() || (link.is_none() && self.command(StepName::Verify).is_some());
        let password = spec.basic_auth.as_ref().map_or(String::new(), |pair| format!(", and sign in as {pair}"));
        let task = match &link {
            Some(link) => format!("On {device}, open {link}{password}"),
            None => format!("{} is on offer to {device}", offer.file_name()),
        };
        if !is_interactive && (is_automatic || self.setting.is_unattended) {
            if !is_automatic {
                bench.notice(task).await;
            }
            return std::future::pending().await;
        }
        let text = spec.instructions.iter().chain([&task]).map(|part| part.trim()).collect::<Vec<_>>().join("\n");
        let answer = bench.ask(Request { text, page: spec.page.clone(), link, only_skip: !is_interactive }).await;
        self.timeline.add(&answer.message);
        match answer.verdict {
            Judgement::Passed => Ok(()),
            Judgement::Failed => Err(Setback::new(Status::Failed, answer.message)),
            Judgement::Skipped => Err(Setback::new(Status::Skipped, answer.message)),
        }
    }

    /// Makes sure that a device which has taken an update still answers.
    async fn await_return(&self, bench: &impl Bench, offer: &Offer) -> Passed {
        let mut progress = offer.progress.subscribe();
        let now = progress.borrow().clone();
        let (is_polled, reboot_timeout) = (offer.protocol.is_polled(), self.test.reboot_timeout);
        let Some(heard) = now.heard.filter(|_| now.sent > 0) else {
            let is_overdue = self.timeline.seconds() >= self.setting.timeout.as_secs_f64();
            if is_polled && is_overdue && now.heard.is_none() {
                self.settle(DeviceFate::Absent);
            }
            return Ok(());
        };
        let last_report =
            now.reports.last().map(String::as_str).filter(|last| offer.protocol.final_reports().contains(last));
        // Mender reports after its reboot, and may not poll again for half an hour. hawkBit clients may report first.
        let must_poll = is_polled && (last_report.is_none() || offer.protocol == OtaProtocol::Hawkbit);
        if offer.protocol == OtaProtocol::Mender && last_report == Some("failure") && offer.spec.faults.cancel.is_none()
        {
            _ = timeout(LOG_PATIENCE, progress.wait_for(|progress| progress.has_log)).await;
        }
        let explain = async {
            tokio::time::sleep(UNEXPLAINED_WAIT).await;
            let device = &self.setting.device;
            bench.notice(format!("waiting up to {reboot_timeout} for {device} to poll again after its download")).await;
            std::future::pending().await
        };
        let is_back = !must_poll
            || tokio::select! {
                biased;
                _ = progress.wait_for(|progress| progress.was_heard_since_closing) => true,
                () = sleep_until(heard + reboot_timeout.as_duration()) => false,
                never = explain => never,
            };
        self.settle(if is_back { DeviceFate::Returned } else { DeviceFate::Lost });
        let message = format!("{} did not come back from the update within {reboot_timeout}", self.setting.device);
        if is_back { Ok(()) } else { Err(Setback::new(Status::Failed, message)) }
    }

    fn settle(&self, fate: DeviceFate) {
        let mut known = self.fate.lock();
        *known = fate.max(*known);
    }

    fn command(&self, name: StepName) -> Option<Vec<String>> {
        match self.test.steps.get(&name)? {
            Step::Command(argv) => Some(argv.clone()),
            Step::Property(property) => {
                let line = self.setting.properties.get(property).filter(|line| !line.trim().is_empty())?;
                Some(vec!["sh".into(), "-c".into(), line.clone()])
            }
        }
    }

    async fn step(&self, bench: &impl Bench, name: StepName) -> Passed {
        let Some(argv) = self.command(name) else { return Ok(()) };
        let mut variables: Properties = self.setting.properties.clone();
        let offer = self.current_offer();
        let report = offer.as_ref().and_then(|offer| offer.progress.borrow().reports.last().cloned());
        variables.extend(
            offer.and_then(|offer| offer.link(&self.setting.origin)).map(|link| ("RELAYLAB_OTA_URL".into(), link)),
        );
        variables.extend(report.clone().map(|report| ("RELAYLAB_OTA_REPORT".into(), report)));
        let is_check = matches!(name, StepName::Before | StepName::Verify);
        let status = if name == StepName::Verify { Status::Failed } else { Status::Error };
        for _ in 0..=MOST_INTERRUPTIONS {
            self.timeline.add(&format!("step {name}"));
            match bench.run_step(&argv, variables.clone()).await {
                StepEnd::Ended { failure, output } => {
                    self.timeline.add(&format!("step {name} {}\n{output}", failure.as_deref().unwrap_or("succeeded")));
                    let said = report
                        .filter(|_| name == StepName::Verify)
                        .map_or(String::new(), |report| format!("the device reported {report}, and "));
                    return failure.map_or(Ok(()), |failure| {
                        Err(Setback::new(status, format!("{said}the `{name}` step {failure}")))
                    });
                }
                StepEnd::NotStarted(cause) => {
                    return Err(Setback::new(Status::Error, format!("the `{name}` step did not start: {cause}")));
                }
                StepEnd::Restarted => self.timeline.add("the device's agent restarted"),
                StepEnd::Absent => return Err(self.miss_agent(name)),
            }
            if !is_check {
                return Ok(());
            }
        }
        Err(Setback::new(status, format!("the device kept restarting during the `{name}` step")))
    }

    fn miss_agent(&self, step: StepName) -> Setback {
        let is_updated = self.current_offer().is_some_and(|offer| offer.progress.borrow().sent > 0);
        self.settle(if is_updated { DeviceFate::Lost } else { DeviceFate::Absent });
        let (device, limit) = (&self.setting.device, self.test.reboot_timeout);
        let message = format!("the agent of {device} did not come back within {limit}, for the `{step}` step");
        Setback::new(if is_updated { Status::Failed } else { Status::Error }, message)
    }
}

/// The worse status, with both messages.
fn both(first: Passed, second: Passed) -> Passed {
    match (first, second) {
        (Err(first), Err(second)) => {
            Err(Setback::new(first.status.min(second.status), [first.message, second.message].join("\n")))
        }
        (first, second) => first.and(second),
    }
}

fn last_seen(offer: &Offer, progress: &Progress) -> String {
    match (&progress.last_step, progress.heard) {
        (Some(step), _) if progress.sent > 0 && !progress.is_delivered => {
            format!("last seen: {step}, with {} of {} bytes sent", progress.sent, offer.size)
        }
        (Some(step), _) => format!("last seen: {step}"),
        (None, Some(_)) => "last seen: it polled, and did not take the offer".into(),
        (None, None) => "the device never asked for the update".into(),
    }
}
