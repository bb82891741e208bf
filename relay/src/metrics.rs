//! What the relay counts, for Prometheus.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use relaylab_protocol::Verdict;

type CounterBy = Family<[(&'static str, &'static str); 1], Counter>;

pub(crate) struct Metrics {
    pub connections: Gauge,
    pub forwarded: Counter,
    pub webhook_failures: Counter,
    responses: CounterBy,
    waiting_writes: Gauge,
    operations: Counter,
    transaction_seconds: Histogram,
    results: Counter,
    runs_ended: CounterBy,
}

/// What a transaction adds to the counters, if it is committed.
#[derive(Default)]
pub(crate) struct Tally {
    pub results: u64,
    pub verdicts: Vec<Verdict>,
}

/// Figures of the whole lab, read from the database.
pub(crate) struct Occupancy {
    pub relays: i64,
    pub devices: i64,
    pub online: i64,
    pub quarantined: i64,
    pub open_runs: i64,
    pub open_jobs: i64,
    pub queued: i64,
    pub owed_webhooks: i64,
}

/// Counts in a gauge for as long as it lives.
pub(crate) struct Counted(Gauge);

impl Counted {
    pub fn in_gauge(gauge: &Gauge) -> Self {
        gauge.inc();
        Self(gauge.clone())
    }
}

impl Drop for Counted {
    fn drop(&mut self) {
        self.0.dec();
    }
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            connections: Gauge::default(),
            forwarded: Counter::default(),
            webhook_failures: Counter::default(),
            responses: Family::default(),
            waiting_writes: Gauge::default(),
            operations: Counter::default(),
            transaction_seconds: Histogram::new(exponential_buckets(0.00025, 2.0, 16)),
            results: Counter::default(),
            runs_ended: Family::default(),
        }
    }
}

impl Metrics {
    pub fn waiting_write(&self) -> Counted {
        Counted::in_gauge(&self.waiting_writes)
    }

    pub fn count_response(&self, status: u16) {
        let class = ["1xx", "2xx", "3xx", "4xx", "5xx"][usize::from(status / 100).clamp(1, 5) - 1];
        self.responses.get_or_create(&[("status", class)]).inc();
    }

    pub fn count_commit(&self, operations: usize, took: Duration, tally: &Tally) {
        self.operations.inc_by(operations as u64);
        self.transaction_seconds.observe(took.as_secs_f64());
        self.results.inc_by(tally.results);
        tally
            .verdicts
            .iter()
            .for_each(|verdict| _ = self.runs_ended.get_or_create(&[("verdict", verdict.as_str())]).inc());
    }

    /// In the OpenMetrics text format.
    pub fn encode(&self, lab: Occupancy) -> String {
        let mut all = Registry::with_prefix("relaylab");
        all.register("connections", "Open connections to this relay", self.connections.clone());
        all.register("responses", "Requests that this relay answered", self.responses.clone());
        all.register("forwarded_requests", "Requests that it handed to another relay", self.forwarded.clone());
        all.register("waiting_writes", "Changes that wait for their commit", self.waiting_writes.clone());
        all.register("writes", "Changes that it committed", self.operations.clone());
        all.register(
            "transaction_seconds",
            "From a transaction's start to its commit",
            self.transaction_seconds.clone(),
        );
        all.register("results", "Results that it stored", self.results.clone());
        all.register("runs_ended", "Runs that it ended", self.runs_ended.clone());
        all.register("webhook_failures", "Calls of the webhook that failed", self.webhook_failures.clone());
        let of_lab = [
            ("relays", "Relays that are alive", lab.relays),
            ("devices", "Enrolled devices", lab.devices),
            ("devices_online", "Devices that are online", lab.online),
            ("devices_quarantined", "Devices that are quarantined", lab.quarantined),
            ("open_runs", "Runs that have not ended", lab.open_runs),
            ("open_jobs", "Jobs that executors hold", lab.open_jobs),
            ("queued_work", "Shares of runs that wait for a device", lab.queued),
            ("owed_webhooks", "Ends of runs that the webhook has not taken", lab.owed_webhooks),
        ];
        of_lab
            .into_iter()
            .for_each(|(name, help, value)| all.register(format!("lab_{name}"), help, ConstGauge::new(value)));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &all).expect("strings grow");
        text
    }
}
