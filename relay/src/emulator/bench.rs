//! What an OTA test has of the lab: events out, and mail in from testers and from the device's agent.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use relaylab_ota::{Bench, Request, StepEnd};
use relaylab_protocol::*;
use tokio::sync::{Mutex, watch};
use tokio::time::timeout;
use uuid::Uuid;

use crate::StoreError;
use crate::api::App;
use crate::store::{Executor, Intake, NumberedEvents, PostNotice, SendMail, Sender, Store};
use crate::wakeups::Topic;

/// In case another process wrote the mail, and woke nobody here.
const RECHECK: Duration = Duration::from_millis(500);
/// Two readings of the mail are further apart only if this relay was paused, or its database was away.
const OUTAGE: Duration = Duration::from_secs(2);

/// The emulator's end of one job.
pub(super) struct Line {
    app: Arc<App>,
    job: Uuid,
    /// How many events have been stored.
    emitted: Arc<Mutex<u64>>,
    heard: watch::Sender<Heard>,
    service: parking_lot::Mutex<Service>,
}

/// The latest stretch of time in which the relay has answered without a break.
struct Service {
    since: Instant,
    until: Instant,
}

/// The latest of each kind of mail.
#[derive(Default)]
struct Heard {
    is_cancelled: bool,
    answer: Option<Answer>,
    shift: Option<Uuid>,
    began: Option<Uuid>,
    ended: Option<(Uuid, StepEnd)>,
}

impl Line {
    pub fn new(app: Arc<App>, job: Uuid) -> Self {
        let service = Service { since: Instant::now(), until: Instant::now() }.into();
        Self { app, job, emitted: Arc::default(), heard: watch::Sender::default(), service }
    }

    pub fn had_outage_since(&self, moment: Instant) -> bool {
        let service = self.service.lock();
        service.since > moment || service.until.elapsed() > OUTAGE
    }

    fn note_service(&self) {
        let (mut service, now) = (self.service.lock(), Instant::now());
        if now - service.until > OUTAGE {
            service.since = now;
        }
        service.until = now;
    }

    pub fn is_cancelled(&self) -> bool {
        self.heard.borrow().is_cancelled
    }

    pub async fn emit(&self, event: Event) -> Result<(), StoreError> {
        let (store, job, mut emitted) = (self.app.store.clone(), self.job, self.emitted.clone().lock_owned().await);
        // A task of its own, so that an event is counted even if whoever emits it is dropped meanwhile.
        let stored = tokio::spawn(async move {
            let batch = serde_json::json!(Batch { first: *emitted, events: vec![event] }).to_string();
            let post = || async {
                let batch = NumberedEvents::parse(batch.as_bytes())?;
                Ok(store.write(Intake { job, executor: Executor::Emulator, batch }).await??)
            };
            Store::insist(post).await?;
            *emitted += 1;
            Ok(())
        });
        stored
            .await
            .unwrap_or_else(|error| Err(StoreError::Refused(ProblemCode::Unavailable.because(error.to_string()))))
    }

    pub async fn finish(&self, reason: Option<String>) -> Result<(), StoreError> {
        let count = *self.emitted.lock().await + 1;
        self.emit(Event::Finished { count, reason }).await
    }

    /// Returns when the job is closed.
    pub async fn listen(&self) -> Result<(), StoreError> {
        let (mut subscription, mut after) = (self.app.store.shared.wakeups.subscribe(Topic::Job(self.job)), 0);
        loop {
            let mailbox = Store::insist(|| self.app.store.emulator_mail(self.job, after)).await?;
            self.note_service();
            if mailbox.closed {
                return Ok(());
            }
            if mailbox.mail.is_empty() {
                _ = timeout(RECHECK, subscription.woken()).await;
            }
            for mail in mailbox.mail {
                after = mail.number;
                self.heard.send_modify(|heard| heard.take(mail));
            }
        }
    }

    async fn until<T>(&self, found: impl Fn(&Heard) -> Option<T>) -> T {
        let mut heard = self.heard.subscribe();
        loop {
            if let Some(found) = found(&heard.borrow_and_update()) {
                return found;
            }
            let _the_sender_outlives_us = heard.changed().await;
        }
    }
}

impl Heard {
    fn take(&mut self, Mail { from, topic, body, .. }: Mail) {
        match topic.as_str() {
            Mail::CANCEL => self.is_cancelled = true,
            Mail::ANSWER => self.answer = serde_json::from_value(body).ok(),
            STEP_TOPIC if from == UPDATED_ROLE => match serde_json::from_value(body) {
                Ok(StepNews::Ready { shift }) => self.shift = Some(shift),
                Ok(StepNews::Began { key }) => self.began = Some(key),
                Ok(StepNews::Ended { key, failure, output }) => {
                    self.ended = Some((key, StepEnd::Ended { failure, output }))
                }
                Ok(StepNews::NotStarted { key, cause }) => self.ended = Some((key, StepEnd::NotStarted(cause))),
                Err(_) => {}
            },
            _ => {}
        }
    }
}

pub(super) struct TestBench<'a> {
    pub line: &'a Line,
    pub bundle: Digest,
    pub unit: &'a Unit,
    pub test: &'a OtaTest,
}

impl TestBench<'_> {
    async fn send_order(&self, shift: Uuid, argv: &[String], mut variables: Properties) -> Result<Uuid, String> {
        let (app, key, mut files) = (&self.line.app, Uuid::new_v4(), BTreeMap::new());
        for name in &self.test.step_files {
            let bytes = app.bundle_files.read(&app.blobs, self.bundle, name, limits::STEP_FILES_BYTES).await;
            files.extend(bytes.map_err(|error| error.to_string())?.map(|bytes| (name.clone(), Bytes(bytes))));
        }
        variables.insert("RELAYLAB_OTA_TEST".into(), self.unit.name.clone());
        let order = StepOrder { key, shift, argv: argv.into(), variables, files, timeout: self.unit.timeout };
        let mail = NewMail { key, to: UPDATED_ROLE.into(), topic: STEP_TOPIC.into(), body: serde_json::json!(order) };
        let sent =
            Store::insist(|| app.store.write(SendMail { job: self.line.job, from: Sender::Relay, mail: mail.clone() }))
                .await;
        sent.map(|()| key).map_err(|error| error.to_string())
    }
}

impl Bench for TestBench<'_> {
    async fn run_step(&self, argv: &[String], variables: Properties) -> StepEnd {
        let (line, patience) = (self.line, self.test.reboot_timeout.as_duration());
        let take_up = async {
            loop {
                let shift = line.until(|heard| heard.shift).await;
                let key = self.send_order(shift, argv, variables.clone()).await?;
                // An order for an agent that was already rebooting is given again.
                let has_begun = |heard: &Heard| {
                    (heard.began == Some(key)).then_some(true).or((heard.shift != Some(shift)).then_some(false))
                };
                if line.until(has_begun).await {
                    return Ok::<_, String>((shift, key));
                }
            }
        };
        let (shift, key) = match timeout(patience, take_up).await {
            Ok(Ok(begun)) => begun,
            Ok(Err(cause)) => return StepEnd::NotStarted(cause),
            Err(_) => return StepEnd::Absent,
        };
        let end = line.until(|heard| match heard.ended.clone() {
            Some((ended, end)) if ended == key => Some(end),
            _ => (heard.shift != Some(shift)).then_some(StepEnd::Restarted),
        });
        timeout(self.unit.timeout.as_duration() + patience, end).await.unwrap_or(StepEnd::Absent)
    }

    async fn ask(&self, Request { text, page, link, only_skip }: Request) -> Answer {
        let key = Uuid::new_v4().to_string();
        let question = Question { key: key.clone(), case: None, text: Some(text), page, link, only_skip };
        let _the_next_event_fails_too = self.line.emit(Event::Prompt(question)).await;
        self.line.until(|heard| heard.answer.clone().filter(|answer| answer.key == key)).await
    }

    async fn notice(&self, text: String) {
        let _the_next_event_fails_too = self.line.app.store.write(PostNotice { job: self.line.job, text }).await;
    }

    async fn cancelled(&self) {
        self.line.until(|heard| heard.is_cancelled.then_some(())).await;
    }
}
