//! All that a transaction adds to one run: results, with attempts reconciled, and the feed that tells of them.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use relaylab_protocol::*;
use relaylab_report::benchmark::Thresholds;
use serde::{Deserialize, Serialize};

use super::results::{self, ResultRow};
use super::sql::{Sql, args, from_json, parse, to_json};
use super::writer::Tx;
use super::{Result, StoreError, refuse};
use crate::wakeups::Topic;

/// Keeps feed rows, and so the pages made from them, small.
const FEED_ROW_BYTES: usize = 1 << 20;

/// What was decided when a run started.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Plan {
    pub devices: Vec<String>,
    pub left_out: Vec<String>,
    pub units: u64,
    pub rerun_of: Option<RunId>,
    /// A rerun counts on from the run that it continues.
    pub first_attempt: u32,
    pub casting: super::partners::Casting,
    pub owner: String,
    /// For an OTA run: the device-web listener, as whoever started it reaches it.
    pub web_url: Option<String>,
}

/// The parts of a run that never change.
pub(super) struct RunContext {
    pub bundle: Digest,
    pub manifest: Arc<Manifest>,
    pub options: RunOptions,
    pub plan: Plan,
}

impl RunContext {
    pub fn unit(&self, index: u32) -> Result<&Unit> {
        self.manifest.units.get(index as usize).ok_or_else(|| StoreError::Corrupt(format!("unit {index}")))
    }
}

/// The device that results are for.
pub(super) struct Subject {
    pub name: String,
    known: KnownBugs,
    pub thresholds: Thresholds,
}

/// A final result that a later attempt may replace.
struct Earlier {
    number: i64,
    status: Status,
    flaky: bool,
    known: bool,
}

/// The earlier results of one unit, by name and in order, as tests may share a name.
struct Predecessors {
    of: (Task, String),
    by_name: HashMap<String, VecDeque<Earlier>>,
}

pub(super) struct Journal {
    pub id: RunId,
    pub context: Arc<RunContext>,
    pub cancelled: bool,
    pub finished: bool,
    feed_length: i64,
    result_count: i64,
    summary: Summary,
    entries: Vec<u8>,
    full_rows: Vec<Vec<u8>>,
    advanced: u64,
    rows: Vec<ResultRow>,
    replaced: Vec<i64>,
    upheld: Vec<i64>,
    predecessors: Option<Predecessors>,
}

impl Sql {
    pub(super) async fn context_of(&mut self, id: RunId) -> Result<Arc<RunContext>> {
        match self.optional::<(String,)>("SELECT key FROM runs WHERE id = $1", args![id.0]).await? {
            Some((key,)) => self.run_context(id, key).await,
            None => no_such_run(id),
        }
    }

    async fn run_context(&mut self, id: RunId, key: String) -> Result<Arc<RunContext>> {
        let key = (id, key);
        if let Some(context) = self.shared.cache.runs.get(&key) {
            return Ok(context);
        }
        let (bundle, options, plan): (String, String, String) =
            self.one("SELECT bundle, options, plan FROM runs WHERE id = $1", args![id.0]).await?;
        let bundle = parse(&bundle)?;
        let manifest = self.manifest(bundle).await?;
        let context = RunContext { bundle, manifest, options: from_json(&options)?, plan: from_json(&plan)? };
        Ok(self.remember_run(key, context, options.len() + plan.len()))
    }

    pub(super) fn remember_run(&self, key: (RunId, String), context: RunContext, bytes: usize) -> Arc<RunContext> {
        let bytes = bytes + context.manifest.units.len() * size_of::<Unit>();
        self.shared.cache.runs.put(key, Arc::new(context), bytes)
    }
}

impl Journal {
    pub fn new(id: RunId, context: Arc<RunContext>) -> Self {
        Self {
            id,
            context,
            cancelled: false,
            finished: false,
            feed_length: 0,
            result_count: 0,
            summary: Summary::default(),
            entries: Vec::new(),
            full_rows: Vec::new(),
            advanced: 0,
            rows: Vec::new(),
            replaced: Vec::new(),
            upheld: Vec::new(),
            predecessors: None,
        }
    }

    pub async fn open(tx: &mut Tx, id: RunId) -> Result<Self> {
        let query = "SELECT key, cancelled, finished, feed_length, result_count, summary FROM runs WHERE id = $1";
        let query = tx.shared.dialect.locking(query, "runs");
        let row: Option<(String, i64, Option<i64>, i64, i64, String)> = tx.optional(query, args![id.0]).await?;
        let Some((key, cancelled, finished, feed_length, result_count, summary)) = row else {
            return no_such_run(id);
        };
        Ok(Self {
            cancelled: cancelled != 0,
            finished: finished.is_some(),
            feed_length,
            result_count,
            summary: from_json(&summary)?,
            ..Self::new(id, tx.run_context(id, key).await?)
        })
    }

    pub fn subject(&self, device: &Profile) -> Subject {
        let RunContext { options, manifest, .. } = &*self.context;
        let thresholds = Thresholds::on(device, options.thresholds.as_ref().unwrap_or(&manifest.thresholds));
        Subject { name: device.name.clone(), known: KnownBugs::on(device, &options.known_failures), thresholds }
    }

    pub fn push(&mut self, entry: &Entry) {
        serde_json::to_writer(&mut self.entries, entry).expect("entries have only string keys");
        self.entries.push(b'\n');
        if self.entries.len() > FEED_ROW_BYTES {
            self.full_rows.push(std::mem::take(&mut self.entries));
        }
    }

    pub fn notice(&mut self, device: Option<&str>, text: impl Into<String>) {
        self.push(&Entry::Notice { device: device.map(String::from), text: text.into() });
    }

    /// Counts a unit as over, unless this was one more attempt at it.
    pub fn advance(&mut self, task: &Task) {
        self.advanced += u64::from(task.attempt == self.context.plan.first_attempt);
    }

    /// Stores a result of `task`'s unit, or with no task, of a step of the job. Answers whether it is trouble.
    pub async fn record(
        &mut self,
        tx: &mut Tx,
        subject: &Subject,
        task: Option<&Task>,
        outcome: Outcome,
    ) -> Result<bool> {
        let Outcome { case, status, message, duration_ms, mut log, measurements, load, mut flaky, .. } = outcome;
        let part = task.filter(|_| case.is_none()).map(part_key);
        let case = case.map(|case| limits::clip(case, limits::NAME_BYTES));
        let test = match task {
            Some(task) => self.context.unit(task.unit)?.test_name(case.as_deref()),
            None => case.unwrap_or_else(|| "(job)".into()),
        };
        let known_bug = task.and_then(|_| subject.known.bug(&test).map(String::from));
        let is_trouble = status.is_trouble() && !(status == Status::Failed && known_bug.is_some());

        let earlier = match task.filter(|task| task.attempt > 1) {
            Some(task) => self.predecessors(tx, subject, task).await?.get_mut(&test).and_then(VecDeque::pop_front),
            None => None,
        };
        if let Some(earlier) = &earlier {
            if !was_judged(status) && was_judged(earlier.status) {
                self.upheld.push(earlier.number);
                return Ok(false);
            }
            flaky |= earlier.flaky || earlier.status == Status::Failed;
            self.retire(earlier);
        }
        if log.0.len() > 2 * limits::TEST_LOG_BYTES {
            let mut capped = CappedLog::new(limits::TEST_LOG_BYTES);
            capped.push(&log.0);
            log = capped.take();
        }
        let is_benchmark = self.context.manifest.pack_type == PackType::Benchmark;
        let judged = is_benchmark.then(|| subject.thresholds.has(&test));
        let result = TestResult {
            number: self.result_count as u64 + 1,
            test,
            device: subject.name.clone(),
            unit: task.map(|task| task.unit),
            attempt: task.map_or(self.context.plan.first_attempt, |task| task.attempt),
            status,
            message: message.map(|message| limits::clip(message, limits::MESSAGE_BYTES)),
            // Finer digits are noise, and would triple the size of a number.
            duration_ms: duration_ms.map(|ms| (ms.clamp(0.0, 1e12) * 1000.0).round() / 1000.0),
            log,
            measurements,
            load: load.into_iter().take(16).collect(),
            judged,
            flaky: flaky && status == Status::Passed,
            known_bug,
            replaces: earlier.map(|earlier| earlier.number as u64),
        };
        self.append(ResultRow { result, part, is_final: true });
        Ok(is_trouble)
    }

    /// Stores a result that is already judged and numbered.
    pub fn append(&mut self, mut row: ResultRow) {
        let result = &mut row.result;
        self.result_count = result.number as i64;
        if row.is_final {
            self.summary.add(result.status, result.flaky, result.known_bug.is_some());
        }
        let quiet_log = (!result.status.is_trouble()).then(|| std::mem::take(&mut result.log));
        let entry = Entry::Result(row.result);
        self.push(&entry);
        let Entry::Result(result) = entry else { unreachable!() };
        self.rows.push(ResultRow { result: TestResult { log: quiet_log.unwrap_or(result.log), ..result }, ..row });
    }

    /// Withdraws what earlier attempts said of the unit as a whole, once a later one has spoken for itself.
    pub async fn withdraw_earlier(&mut self, tx: &mut Tx, subject: &Subject, task: &Task) -> Result<()> {
        let name = self.context.unit(task.unit)?.name.clone();
        for earlier in self.predecessors(tx, subject, task).await?.remove(&name).unwrap_or_default() {
            self.retire(&earlier);
            self.push(&Entry::Withdrawn { number: earlier.number as u64 });
        }
        Ok(())
    }

    fn retire(&mut self, earlier: &Earlier) {
        self.summary.remove(earlier.status, earlier.flaky, earlier.known);
        self.replaced.push(earlier.number);
    }

    /// With every device running every unit, attempts continue each other only on the same device.
    fn lane<'a>(&self, subject: &'a Subject) -> Option<&'a str> {
        (self.context.options.spread == Spread::Every).then_some(&subject.name)
    }

    async fn predecessors(
        &mut self,
        tx: &mut Tx,
        subject: &Subject,
        task: &Task,
    ) -> Result<&mut HashMap<String, VecDeque<Earlier>>> {
        if self.predecessors.as_ref().is_none_or(|loaded| (&loaded.of.0, &loaded.of.1) != (task, &subject.name)) {
            let mut by_name: HashMap<_, VecDeque<_>> = HashMap::new();
            for (test, earlier) in self.unit_results(tx, subject, task, 0..task.attempt).await? {
                by_name.entry(test).or_default().push_back(earlier);
            }
            self.predecessors = Some(Predecessors { of: (task.clone(), subject.name.clone()), by_name });
        }
        Ok(&mut self.predecessors.as_mut().expect("loaded above").by_name)
    }

    /// The full names of the tests that have a status from this attempt.
    pub async fn reported(&mut self, tx: &mut Tx, subject: &Subject, task: &Task) -> Result<Vec<String>> {
        let results = self.unit_results(tx, subject, task, task.attempt..task.attempt + 1).await?;
        Ok(results.into_iter().map(|(test, _)| test).collect())
    }

    async fn unit_results(
        &mut self,
        tx: &mut Tx,
        subject: &Subject,
        task: &Task,
        attempts: std::ops::Range<u32>,
    ) -> Result<Vec<(String, Earlier)>> {
        self.store_results(tx).await?;
        // The range lets the index find the unit's tests: their names are its own, or that and `/`, which `0` follows.
        let query = "SELECT number, test, status, flaky, known_bug FROM results \
                     WHERE run_id = $1 AND test >= $2 AND test < $3 AND unit = $4 AND is_final = 1 \
                     AND stands_for >= $5 AND stands_for < $6 AND device = COALESCE($7, device) \
                     AND (part IS NULL OR part = $8 OR $8 = 0) ORDER BY test, number";
        let name = &self.context.unit(task.unit)?.name;
        let (unit, from, to) = (i64::from(task.unit), i64::from(attempts.start), i64::from(attempts.end));
        let values = args![self.id.0, name, format!("{name}0"), unit, from, to, self.lane(subject), part_key(task)];
        let rows: Vec<(i64, String, String, i64, Option<String>)> = tx.all(query, values).await?;
        let earlier = |(number, test, status, flaky, bug): (_, _, String, i64, Option<String>)| {
            Ok((test, Earlier { number, status: parse(&status)?, flaky: flaky != 0, known: bug.is_some() }))
        };
        rows.into_iter().map(earlier).collect()
    }

    pub async fn store_results(&mut self, tx: &mut Tx) -> Result<()> {
        results::insert(tx, self.id, &std::mem::take(&mut self.rows)).await?;
        let statement = "UPDATE results SET is_final = 0 WHERE run_id = $1 AND number";
        tx.execute_for_ids(statement, &[self.id.0], &std::mem::take(&mut self.replaced)).await?;
        let attempt = self.predecessors.as_ref().map_or(0, |loaded| loaded.of.0.attempt.into());
        let statement = "UPDATE results SET stands_for = $1 WHERE run_id = $2 AND number";
        tx.execute_for_ids(statement, &[attempt, self.id.0], &std::mem::take(&mut self.upheld)).await
    }

    /// Saves the journal, and ends the run if none of its work is queued or held.
    pub async fn settle(mut self, tx: &mut Tx) -> Result<()> {
        let query = "SELECT id FROM runs WHERE id = $1 AND finished IS NULL \
                     AND NOT EXISTS (SELECT 1 FROM jobs WHERE run_id = $1 AND closed IS NULL) \
                     AND NOT EXISTS (SELECT 1 FROM queue WHERE run_id = $1)";
        if tx.optional::<(i64,)>(query, args![self.id.0]).await?.is_some() {
            if self.summary.verdict() == Verdict::Passed && !self.context.options.filter.names.is_empty() {
                super::unmatched::account_for_names(tx, &mut self).await?;
            }
            let values = args![tx.now, self.summary.verdict().as_str(), self.id.0];
            tx.execute("UPDATE runs SET finished = $1, verdict = $2, secrets = NULL WHERE id = $3", values).await?;
            tx.execute("DELETE FROM candidates WHERE run_id = $1", args![self.id.0]).await?;
            tx.tally.verdicts.push(self.summary.verdict());
            super::deliveries::owe(tx, self.id).await?;
            tx.wake(Topic::Run(self.id));
        }
        self.save(tx).await
    }

    pub async fn save(mut self, tx: &mut Tx) -> Result<()> {
        self.store_results(tx).await?;
        if self.advanced > 0 {
            self.push(&Entry::Advanced { units: self.advanced });
        }
        let length_before = self.feed_length;
        for row in self.full_rows.into_iter().chain([self.entries]).filter(|row| !row.is_empty()) {
            let position = self.feed_length;
            self.feed_length += row.len() as i64;
            let values = args![self.id.0, position, String::from_utf8(row).expect("JSON is UTF-8")];
            tx.execute("INSERT INTO feed (run_id, position, entries) VALUES ($1, $2, $3)", values).await?;
        }
        if self.feed_length > length_before {
            let values = args![self.feed_length, self.result_count, to_json(&self.summary), self.id.0];
            tx.execute("UPDATE runs SET feed_length = $1, result_count = $2, summary = $3 WHERE id = $4", values)
                .await?;
            tx.wake(Topic::Run(self.id));
        }
        Ok(())
    }
}

pub(super) fn no_such_run<T>(id: RunId) -> Result<T> {
    refuse(ProblemCode::NotFound, format!("there is no run {id}; `harness runs` lists them"))
}

/// Whether a test with this status was really tried.
pub(super) fn was_judged(status: Status) -> bool {
    !matches!(status, Status::Skipped | Status::NotRun)
}

fn part_key(task: &Task) -> i64 {
    task.cases.part.map_or(0, |part| i64::from(part.index) + 1)
}
