use relaylab_protocol::*;
use serde_json::json;

use super::fixture::{Fixture, code, finished, unit};
use crate::store::sql::args;
use crate::store::writer::Tx;
use crate::store::*;

super::on_both_databases!(
    any_batching_with_repeats_counts_each_event_once,
    a_broken_story_is_an_error,
    announced_cases_get_a_status_when_the_device_is_lost,
    a_feed_resumes_from_any_cursor_and_keeps_bytes,
    one_bad_operation_does_not_fail_its_group,
    tests_and_mail_past_their_limits_are_refused,
    only_an_outage_is_waited_out,
);

async fn any_batching_with_repeats_counts_each_event_once(lab: Fixture) {
    let agent = lab.agent("tv").await;
    let events = finished([unit(0, 1, "a:passed a:failed b:skipped"), unit(1, 1, "c:passed")].concat());
    for seed in 0..20 {
        let (run, mut random) = (lab.start(2, RunOptions::default()).await, fastrand::Rng::with_seed(seed));
        let (job, mut sent) = (lab.claim(agent).await.unwrap(), 0);
        while sent < events.len() {
            let first = random.usize(..=sent);
            let end = random.usize(first..=events.len());
            sent = sent.max(end);
            assert_eq!(lab.post(agent, &job, first, &events[first..end]).await.unwrap().closed, sent == events.len());
        }
        lab.post(agent, &job, 0, &events).await.unwrap();
        assert_eq!(lab.outcome(run).await, "failed u0/a:passed u0/a:failed u0/b:skipped u1/c:passed", "seed {seed}");
    }
}

async fn a_broken_story_is_an_error(lab: Fixture) {
    let good = unit(0, 1, "a:passed");
    let stories = [
        ("a gap", 4, vec![json!({"finished": {"count": 5}})]),
        ("other content", 1, vec![json!({"result": {"case": "a", "status": "failed"}})]),
        ("a wrong count", 3, vec![json!({"finished": {"count": 9}})]),
        ("a unit twice", 3, good.clone()),
        ("a pass outside any unit", 3, vec![json!({"result": {"status": "passed"}})]),
    ];
    for (index, (name, first, events)) in stories.into_iter().enumerate() {
        let agent = lab.agent(&format!("tv{index}")).await;
        let options = RunOptions { selector: format!("tv{index}").parse().ok(), ..RunOptions::default() };
        let (run, job) = (lab.start(1, options).await, lab.claim(agent).await.unwrap());
        lab.post(agent, &job, 0, &good).await.unwrap();
        let refusal = code(lab.post(agent, &job, first, &events).await);
        assert_eq!(refusal, (index < 2).then_some(ProblemCode::Conflict), "{name}");
        assert_eq!(lab.outcome(run).await, "error u0/a:passed (job):error", "{name}");
    }
}

async fn announced_cases_get_a_status_when_the_device_is_lost(lab: Fixture) {
    let (agent, run) = (lab.agent("tv").await, lab.start(2, RunOptions::default()).await);
    let (job, mut events) = (lab.claim(agent).await.unwrap(), unit(0, 1, "a:passed b:passed a:passed"));
    events.insert(1, json!({"plan": {"cases": ["a", "b", "a"]}}));
    lab.post(agent, &job, 0, &events[..3]).await.unwrap();
    lab.after(30).await;
    assert_eq!(lab.outcome(run).await, "open u0/a:passed");
    lab.after(61).await;
    let expected = "error u0/a:passed u0:error u0/b:not_run u0/a:not_run u1:not_run";
    assert_eq!(lab.outcome(run).await, expected);
    assert!(lab.post(agent, &job, 3, &events[3..]).await.unwrap().closed);
    assert_eq!(lab.outcome(run).await, expected);
    assert!(matches!(lab.feed(run, 0).await.entries.last(), Some(Entry::Evidence { events, .. }) if events.len() == 3));
}

async fn a_feed_resumes_from_any_cursor_and_keeps_bytes(lab: Fixture) {
    let (agent, run) = (lab.agent("tv").await, lab.start(1, RunOptions::default()).await);
    let (job, mut events) = (lab.claim(agent).await.unwrap(), unit(0, 1, &"t:passed ".repeat(300)));
    let odd =
        json!({"case": "nul\0", "status": "passed", "message": "\0", "log": {"base64": "/wA="}, "duration_ms": 1.5});
    events.insert(1, json!({"result": odd}));
    let (events, mut cursor, mut seen) = (finished(events), 0, Vec::new());
    for (index, batch) in events.chunks(290).enumerate() {
        lab.post(agent, &job, index * 290, batch).await.unwrap();
        let page = lab.feed(run, cursor).await;
        assert_eq!(page.end.is_some(), index == 1);
        cursor = page.cursor;
        seen.extend(page.entries);
    }
    assert_eq!(seen, lab.feed(run, 0).await.entries);
    assert_eq!(
        code(lab.store.feed(run, &FeedQuery { after: 1, ..FeedQuery::default() }).await),
        Some(ProblemCode::Invalid)
    );
    let all = lab.store.results(run, &ResultsQuery::default()).await.unwrap();
    let named = ResultsQuery { test: Some("u0/nul\u{fffd}".into()), device: Some("tv".into()), after: 0 };
    assert_eq!((all.len(), &lab.store.results(run, &named).await.unwrap()[..]), (301, &all[..1]));
    assert_eq!((&all[0].log.0[..], all[0].duration_ms), (&[0xff, 0][..], Some(1.5)));
}

/// Writes a label, and then goes wrong in the way that its number says.
struct Label(i64);

impl Operation for Label {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        tx.execute("INSERT INTO run_labels (name, value, run_id) VALUES ('n', 'v', $1)", args![self.0]).await?;
        match self.0 % 10 {
            3 => tx.execute("INSERT INTO no_such_table VALUES (1)", args![]).await.map(drop),
            5 => refuse(ProblemCode::Conflict, "too late"),
            7 => panic!("a bug"),
            _ => Ok(()),
        }
    }
}

async fn one_bad_operation_does_not_fail_its_group(lab: Fixture) {
    let answers = futures_util::future::join_all((0..40).map(|number| lab.store.write(Label(number)))).await;
    let acknowledged: Vec<_> =
        (0..).zip(answers).filter(|(_, answer)| answer.is_ok()).map(|(number, _)| (number,)).collect();
    let stored: Vec<(i64,)> =
        lab.store.read().await.unwrap().all("SELECT run_id FROM run_labels ORDER BY 1", args![]).await.unwrap();
    assert_eq!((acknowledged.len(), &acknowledged), (28, &stored));
}

/// Moves a count to where it would take minutes to bring it.
struct Statement(String);

impl Operation for Statement {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        tx.execute(sqlx::AssertSqlSafe(&*self.0), args![]).await.map(drop)
    }
}

async fn tests_and_mail_past_their_limits_are_refused(lab: Fixture) {
    let agent = lab.agent("tv").await;
    let result = json!({"result": {"case": "a", "status": "passed"}});
    for (count, event, expected) in [
        ("results", result, "error u0/a:passed u0:error"),
        ("announced", json!({"plan": {"cases": ["a"]}}), "error u0:error u0/a:not_run"),
    ] {
        let (run, job) = (lab.start(1, RunOptions::default()).await, lab.claim(agent).await.unwrap());
        lab.post(agent, &job, 0, &unit(0, 1, "")[..1]).await.unwrap();
        let change = format!(r#"REPLACE(progress, '"{count}":0', '"{count}":{}')"#, limits::TESTS_PER_UNIT - 1);
        lab.store.write(Statement(format!("UPDATE jobs SET progress = {change}"))).await.unwrap();
        assert!(!lab.post(agent, &job, 1, std::slice::from_ref(&event)).await.unwrap().closed);
        assert!(lab.post(agent, &job, 2, &[event]).await.unwrap().closed);
        assert_eq!(lab.outcome(run).await, expected);
        assert!(format!("{:?}", lab.feed(run, 0).await.entries).contains("at most 5000000 tests"));
    }

    let (run, job) = (lab.start(1, RunOptions::default()).await, lab.claim(agent).await.unwrap());
    lab.post(agent, &job, 0, &[]).await.unwrap();
    let send = async || {
        let mail = NewMail { key: uuid::Uuid::new_v4(), to: DEVICE_ROLE.into(), topic: "key".into(), body: json!(1) };
        code(lab.store.write(SendMail { job: job.id, from: Sender::Token("tester".into()), mail }).await)
    };
    assert_eq!(send().await, None);
    lab.store.write(Statement(format!("UPDATE mail SET number = {}", limits::MAIL_PER_JOB - 1))).await.unwrap();
    assert_eq!([send().await, send().await], [None, Some(ProblemCode::TooLarge)]);
    lab.store.write(CancelRun { run, reason: "enough".into(), abandon: false }).await.unwrap();
    let last = lab.store.mail(job.id, agent.device, agent.session, limits::MAIL_PER_JOB).await.unwrap();
    assert_eq!(last.mail[0].topic, Mail::CANCEL);
}

async fn only_an_outage_is_waited_out(lab: Fixture) {
    let tries = std::cell::Cell::new(0);
    let request = async || match tries.replace(tries.get() + 1) {
        0 => Err(StoreError::Database(sqlx::Error::PoolTimedOut)),
        1 => lab.store.write(Statement("DELETE FROM no_such_table".into())).await,
        _ => Ok(()),
    };
    assert!(Store::insist(&request).await.unwrap_err().to_string().contains("no_such_table"));
}
