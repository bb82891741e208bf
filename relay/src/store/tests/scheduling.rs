use relaylab_protocol::*;
use serde_json::json;

use super::fixture::{Agent, Fixture, code, finished, unit};
use crate::store::*;

super::on_both_databases!(
    a_pool_that_claims_at_once_executes_each_run_once,
    repeating_a_request_is_harmless,
    a_new_session_fences_the_old_one,
    a_retry_and_a_rerun_replace_earlier_attempts,
    a_lost_shard_moves_unless_it_had_failed,
    a_suspended_unit_outlasts_the_lease_but_not_its_own_deadline,
    a_cancelled_job_gets_mail_and_then_a_deadline,
    a_frozen_browser_fails_its_unit_and_takes_up_the_rest,
);

async fn grant(lab: &Fixture, Agent { device, session }: Agent, job: &Job, number: u32) -> Vec<(u32, u32)> {
    let grant = lab
        .store
        .write(GrantTasks { job: job.id, executor: Executor::Agent { device, session }, number })
        .await
        .unwrap();
    grant.tasks.iter().map(|task| (task.unit, task.attempt)).collect()
}

async fn repeating_a_request_is_harmless(lab: Fixture) {
    let agent = lab.agent("tv").await;
    let request = NewRun::new(lab.bundle(3).await, RunOptions { spread: Spread::Shard, ..RunOptions::default() });
    assert_eq!(lab.submit(request.clone()).await.unwrap().id, lab.submit(request).await.unwrap().id);
    let job = lab.claim(agent).await.unwrap();
    // The answer may have been lost, even to an agent that has restarted since.
    let agent = lab.agent("tv").await;
    assert_eq!(lab.claim(agent).await.as_ref(), Some(&job));
    lab.post(agent, &job, 0, &[]).await.unwrap();
    assert_eq!(lab.claim(agent).await, None);
    assert_eq!([grant(&lab, agent, &job, 1).await, grant(&lab, agent, &job, 1).await], [[(1, 1)], [(1, 1)]]);
}

async fn a_new_session_fences_the_old_one(lab: Fixture) {
    let (old, run) = (lab.agent("tv").await, lab.start(1, RunOptions::default()).await);
    let (job, events) = (lab.claim(old).await.unwrap(), finished(unit(0, 1, "a:passed")));
    lab.post(old, &job, 0, &events[..1]).await.unwrap();
    let new = lab.restart(old.device, Some(job.id)).await;
    assert_eq!(code(lab.post(old, &job, 0, &events).await), Some(ProblemCode::Fenced));
    lab.post(new, &job, 0, &events).await.unwrap();
    assert_eq!(lab.outcome(run).await, "passed u0/a:passed");
}

async fn a_retry_and_a_rerun_replace_earlier_attempts(lab: Fixture) {
    let agent = lab.agent("tv").await;
    let options = RunOptions { retries: 1, labels: [("commit".into(), "abc".into())].into(), ..RunOptions::default() };
    let (run, job) = (lab.start(2, options.clone()).await, lab.claim(agent).await.unwrap());
    let mut events = [unit(0, 1, "a:failed b:failed"), unit(1, 1, "c:passed")].concat();
    lab.post(agent, &job, 0, &events).await.unwrap();
    assert_eq!(grant(&lab, agent, &job, 1).await, [(0, 2)]);
    events.extend(unit(0, 2, "a:passed b:skipped"));
    lab.post(agent, &job, 0, &events).await.unwrap();
    assert_eq!(grant(&lab, agent, &job, 2).await, []);
    lab.post(agent, &job, 0, &finished(events)).await.unwrap();
    assert_eq!(lab.outcome(run).await, "failed u0/b:failed u1/c:passed u0/a:passed");

    let rerun = lab.submit(NewRun { rerun_of: Some(run), ..NewRun::new(job.bundle, options) }).await.unwrap().id;
    let job = lab.claim(agent).await.unwrap();
    lab.post(agent, &job, 0, &finished(unit(0, 3, "b:passed"))).await.unwrap();
    assert_eq!(lab.outcome(rerun).await, "passed u1/c:passed u0/a:passed u0/b:passed");
    let query = HistoryQuery { test: "u0/b".into(), pack: Some("pack".into()), device: None, limit: None };
    let history: Vec<_> =
        lab.store.history(&query).await.unwrap().iter().map(|entry| (entry.run, entry.result.flaky)).collect();
    assert_eq!(history, [(rerun, true), (run, false)]);
    let labelled = RunsQuery {
        labels: Some(r#"{"commit":"abc"}"#.into()),
        pack: Some("pack".into()),
        before: Some(rerun),
        limit: None,
    };
    assert_eq!(lab.store.runs(&labelled).await.unwrap().iter().map(|run| run.id).collect::<Vec<_>>(), [run]);
}

async fn a_lost_shard_moves_unless_it_had_failed(lab: Fixture) {
    let [a, b, c] = [lab.agent("a").await, lab.agent("b").await, lab.agent("c").await];
    let run = lab.start(2, RunOptions { spread: Spread::Shard, ..RunOptions::default() }).await;
    for (agent, events) in [(a, unit(0, 1, "x:passed")), (b, unit(1, 1, "y:failed"))] {
        lab.post(agent, &lab.claim(agent).await.unwrap(), 0, &events[..2]).await.unwrap();
        let again = lab.restart(agent.device, None).await;
        assert_eq!(lab.claim(again).await, None);
    }
    let job = lab.claim(c).await.unwrap();
    lab.post(c, &job, 0, &finished(unit(0, 2, "x:passed z:passed"))).await.unwrap();
    assert_eq!(lab.outcome(run).await, "failed u1/y:failed u1:error u0/x:passed u0/z:passed");
}

async fn a_suspended_unit_outlasts_the_lease_but_not_its_own_deadline(lab: Fixture) {
    let (agent, run) = (lab.agent("tv").await, lab.start(1, RunOptions::default()).await);
    let events = [unit(0, 1, "").remove(0), json!({"suspended": {"within": 600_000}})];
    lab.post(agent, &lab.claim(agent).await.unwrap(), 0, &events).await.unwrap();
    lab.after(590).await;
    assert_eq!(lab.outcome(run).await, "open ");
    lab.after(610).await;
    assert_eq!(lab.outcome(run).await, "failed u0:failed");
}

async fn a_cancelled_job_gets_mail_and_then_a_deadline(lab: Fixture) {
    let ([agent, _idle], run) =
        ([lab.agent("a").await, lab.agent("b").await], lab.start(1, RunOptions::default()).await);
    let job = lab.claim(agent).await.unwrap();
    lab.post(agent, &job, 0, &unit(0, 1, "")[..1]).await.unwrap();
    let mail = NewMail { key: job.id, to: DEVICE_ROLE.into(), topic: "key".into(), body: json!("up") };
    for _ in 0..2 {
        lab.store
            .write(SendMail { job: job.id, from: Sender::Token("tester".into()), mail: mail.clone() })
            .await
            .unwrap();
        lab.store.write(CancelRun { run, reason: "enough".into(), abandon: false }).await.unwrap();
    }
    let read = async |after| lab.store.mail(job.id, agent.device, agent.session, after).await.unwrap();
    assert_eq!(read(0).await.mail.iter().map(|mail| &*mail.topic).collect::<Vec<_>>(), ["key", Mail::CANCEL]);
    assert_eq!((read(1).await.mail.len(), lab.outcome(run).await.as_str()), (1, "open u0:not_run"));
    lab.after(16).await;
    assert_eq!((read(2).await.closed, lab.outcome(run).await.as_str()), (true, "error u0:not_run u0:error"));
}

async fn a_frozen_browser_fails_its_unit_and_takes_up_the_rest(lab: Fixture) {
    let (tv, run) = (lab.device("tv", DeviceKind::Browser).await, lab.start(2, RunOptions::default()).await);
    lab.post(tv, &lab.claim(tv).await.unwrap(), 0, &unit(0, 1, "")[..1]).await.unwrap();
    lab.after(7).await;
    assert_eq!(lab.store.devices().await.unwrap()[0].state, DeviceState::NeedsRelaunch);
    assert_eq!(lab.store.waiting(run).await.unwrap()[0].reason, "frozen: relaunch its browser");
    assert_eq!(lab.claim(tv).await, None);
    let tv = lab.restart(tv.device, None).await;
    lab.post(tv, &lab.claim(tv).await.unwrap(), 0, &finished(unit(1, 1, "a:passed"))).await.unwrap();
    assert_eq!(lab.outcome(run).await, "failed u0:failed u1/a:passed");
}

async fn a_pool_that_claims_at_once_executes_each_run_once(lab: Fixture) {
    let (mut agents, mut runs) = (Vec::new(), Vec::new());
    for number in 0..8 {
        agents.push(lab.agent(&format!("tv-{number}")).await);
    }
    for _ in 0..24 {
        runs.push(lab.start(1, RunOptions { spread: Spread::Any, ..RunOptions::default() }).await);
    }
    let work = async |agent: Agent| {
        let mut done = Vec::new();
        // Twice at once, as when a poll is repeated through another relay.
        while let (Some(job), again) | (again @ None, Some(job)) = tokio::join!(lab.claim(agent), lab.claim(agent)) {
            assert!(again.is_none_or(|again| again.id == job.id));
            lab.post(agent, &job, 0, &finished(unit(0, 1, "a:passed"))).await.unwrap();
            done.push(job.run);
        }
        done
    };
    let mut done = futures_util::future::join_all(agents.into_iter().map(work)).await.concat();
    done.sort();
    assert_eq!(done, runs);
    for run in runs {
        assert_eq!(lab.outcome(run).await, "passed u0/a:passed");
    }
}
