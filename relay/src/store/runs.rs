//! Reading runs and their feeds, and cancelling them.

use std::collections::BTreeMap;
use std::fmt::Write;

use relaylab_protocol::*;
use sqlx::AssertSqlSafe;
use uuid::Uuid;

use super::job::OpenJob;
use super::journal::{Journal, Plan, no_such_run};
use super::sql::{Args, Sql, args, from_json, parse, timestamp, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, mail, queue, refuse};

const PAGE_BYTES: i64 = 2 << 20;
/// How long an executor has to stop, on top of the pack's tear-down.
const CANCEL_GRACE: Millis = Millis::seconds(15);

/// A [`FeedPage`] that was put together from stored JSON without parsing it.
pub(crate) struct EncodedPage {
    pub json: String,
    /// Whether it tells the reader anything new.
    pub has_news: bool,
}

fn run_end(finished: Option<i64>, verdict: Option<&str>, summary: Summary) -> Result<Option<RunEnd>> {
    finished
        .zip(verdict)
        .map(|(at, verdict)| Ok(RunEnd { verdict: parse(verdict)?, summary, at: timestamp(at) }))
        .transpose()
}

impl Sql {
    async fn runs_where(&mut self, condition: &str, values: Args) -> Result<Vec<Run>> {
        type Columns =
            (i64, String, String, String, String, i64, i64, Option<i64>, Option<String>, String, String, String);
        let query = format!(
            "SELECT id, pack, version, bundle, owner, created, cancelled, finished, verdict, summary, options, plan \
             FROM runs WHERE {condition}"
        );
        let run = |columns: Columns| {
            let (id, pack, version, bundle, owner, created, cancelled, finished, verdict, summary, options, plan) =
                columns;
            let Plan { devices, left_out, units, rerun_of, .. } = from_json(&plan)?;
            let summary = from_json(&summary)?;
            Ok(Run {
                id: RunId(id),
                pack,
                version,
                bundle: parse(&bundle)?,
                owner,
                options: from_json(&options)?,
                rerun_of,
                devices,
                left_out,
                units,
                created: timestamp(created),
                cancelled: cancelled != 0,
                summary,
                end: run_end(finished, verdict.as_deref(), summary)?,
            })
        };
        self.all(AssertSqlSafe(query), values).await?.into_iter().map(run).collect()
    }

    pub(super) async fn run(&mut self, id: RunId) -> Result<Run> {
        self.runs_where("id = $1", args![id.0]).await?.pop().map_or_else(|| no_such_run(id), Ok)
    }

    pub(super) async fn run_with_key(&mut self, key: Uuid) -> Result<Option<Run>> {
        Ok(self.runs_where("key = $1", args![key.to_string()]).await?.pop())
    }
}

const LINGERING: &str = "tearing down or sending artifacts; if that lasts, see its log and the relay's";

impl Store {
    pub async fn run(&self, id: RunId) -> Result<Run> {
        self.read().await?.run(id).await
    }

    pub async fn open_runs(&self) -> Result<Vec<Run>> {
        self.read().await?.runs_where("finished IS NULL", args![]).await
    }

    pub async fn runs(&self, query: &RunsQuery) -> Result<Vec<Run>> {
        let labels = query.labels.as_deref().map(serde_json::from_str::<BTreeMap<String, String>>).transpose();
        let Some(labels) = labels.ok().map(Option::unwrap_or_default).filter(|labels| labels.len() <= 100) else {
            return refuse(ProblemCode::Invalid, "`labels` must be a JSON object of up to 100 strings");
        };
        let mut values =
            args![query.before.map_or(i64::MAX, |run| run.0), i64::from(query.limit.unwrap_or(20).min(1000))];
        let mut condition = String::from("id < $1");
        for (index, (name, value)) in labels.iter().enumerate() {
            let (a, b) = (2 * index + 3, 2 * index + 4);
            write!(condition, " AND id IN (SELECT run_id FROM run_labels WHERE name = ${a} AND value = ${b})")
                .expect("strings grow");
            values.add(name.replace('\0', "")).add(value.replace('\0', ""));
        }
        if let Some(pack) = &query.pack {
            write!(condition, " AND pack = ${}", 2 * labels.len() + 3).expect("strings grow");
            values.add(pack.replace('\0', ""));
        }
        self.read().await?.runs_where(&(condition + " ORDER BY id DESC LIMIT $2"), values).await
    }

    pub async fn waiting(&self, run: RunId) -> Result<Vec<Waiting>> {
        let condition = "j.run_id = $1 OR d.id IN (SELECT c.device_id FROM candidates c WHERE c.run_id = $1 \
                         AND EXISTS (SELECT 1 FROM queue q WHERE q.run_id = c.run_id AND q.audience = c.audience))";
        let mut sql = self.read().await?;
        let (plan, mut waits) = (&sql.context_of(run).await?.plan, Vec::new());
        let lingering = sql.lingering_jobs(run).await?;
        for device in sql.devices_where(condition, args![run.0]).await? {
            let reason = match (device.state(), &device.job, &device.reservation) {
                ((DeviceState::Busy, _), Some((job, busy_with)), _) if *busy_with == run => {
                    lingering.contains(job).then(|| LINGERING.into())
                }
                ((DeviceState::Reserved, _), _, Some((reserved_by, _))) if *reserved_by == plan.owner => None,
                ((DeviceState::Idle, _), ..) => {
                    sql.find_partners(plan, device.id).await?.err().map(|short| short.reason)
                }
                ((_, reason), ..) => reason,
            };
            waits.extend(reason.map(|reason| Waiting { device: device.name().into(), reason }));
        }
        Ok(waits)
    }

    pub async fn feed(&self, run: RunId, query: &FeedQuery) -> Result<EncodedPage> {
        type Columns = (i64, Option<i64>, Option<String>, String, Option<i64>, Option<String>);
        // One statement, so that the rows and the run's end come from the same moment.
        let text = "SELECT r.feed_length, r.finished, r.verdict, r.summary, f.position, f.entries FROM runs r \
                    LEFT JOIN feed f ON f.run_id = r.id AND f.position >= $2 AND f.position < $3 \
                    WHERE r.id = $1 ORDER BY f.position";
        let after = query.after.min(i64::MAX as u64 / 2) as i64;
        let rows: Vec<Columns> = self.read().await?.all(text, args![run.0, after, after + PAGE_BYTES]).await?;
        let Some((length, finished, verdict, summary, first_position, _)) = rows.first() else {
            return no_such_run(run);
        };
        if first_position.unwrap_or(*length) != after {
            return refuse(ProblemCode::Invalid, format!("{after} is not a cursor of run {run}; start from 0"));
        }
        let stored = rows.iter().filter_map(|(.., entries)| entries.as_deref());
        let cursor = after + stored.clone().map(|entries| entries.len() as i64).sum::<i64>();
        let is_output = |line: &str| line.starts_with(r#"{"output":"#) || line.starts_with(r#"{"evidence":"#);
        let entries: Vec<_> = stored.flat_map(str::lines).filter(|line| query.output || !is_output(line)).collect();
        let end = run_end(finished.filter(|_| cursor == *length), verdict.as_deref(), from_json(summary)?)?;
        Ok(EncodedPage {
            json: format!(r#"{{"entries":[{}],"cursor":{cursor},"end":{}}}"#, entries.join(","), to_json(&end)),
            has_news: cursor > after || end.is_some(),
        })
    }
}

pub(crate) struct CancelRun {
    pub run: RunId,
    pub reason: String,
    /// Give its jobs up at once, as their executors are known to be gone.
    pub abandon: bool,
}

impl Operation for CancelRun {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let mut journal = Journal::open(tx, self.run).await?;
        if journal.finished || (journal.cancelled && !self.abandon) {
            return Ok(());
        }
        tx.execute("UPDATE runs SET cancelled = 1 WHERE id = $1", args![self.run.0]).await?;
        journal.notice(None, &self.reason);
        for device in
            tx.devices_where("d.id IN (SELECT device_id FROM candidates WHERE run_id = $1)", args![self.run.0]).await?
        {
            let subject = journal.subject(&device.profile);
            queue::dismiss(tx, &mut journal, device.id, &subject, "the run was cancelled").await?;
        }
        let teardown = journal.context.manifest.teardown.as_ref().map_or(0, |hook| hook.timeout.as_i64());
        journal.settle(tx).await?;

        let statement =
            "UPDATE jobs SET stop_by = $1 WHERE run_id = $2 AND closed IS NULL RETURNING id, executor, accepted";
        let values = args![tx.now + teardown + CANCEL_GRACE.as_i64(), self.run.0];
        for (job, executor, accepted) in tx.returning::<(String, Option<i64>, i64)>(statement, values).await? {
            let job = parse(&job)?;
            if self.abandon || executor.is_none() || accepted == 0 {
                OpenJob::load(tx, job).await?.lose(tx, &self.reason).await?;
            } else {
                let order = NewMail {
                    key: job,
                    to: DEVICE_ROLE.into(),
                    topic: Mail::CANCEL.into(),
                    body: self.reason.clone().into(),
                };
                mail::deliver(tx, job, "relay", &order).await?;
            }
        }
        Ok(())
    }
}
