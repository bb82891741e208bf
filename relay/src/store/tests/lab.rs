use relaylab_protocol::ProblemCode::{Conflict, Forbidden, NotFound, Unauthenticated, Unavailable};
use relaylab_protocol::*;
use serde_json::json;
use uuid::Uuid;

use super::fixture::{Fixture, code, finished, unit};
use crate::blobs::Shelf;
use crate::store::sql::args;
use crate::store::*;

super::on_both_databases!(
    a_revoked_token_stays_revoked_when_the_relay_restarts,
    a_removed_device_ends_its_runs_and_frees_its_name,
    pairing_codes_and_invitations_work_once_and_expire,
    a_prompt_takes_one_answer,
    an_installed_version_keeps_its_content,
    a_result_with_the_longest_names_is_stored,
    a_doomed_file_can_be_sent_again_once_nobody_can_still_delete_it,
);

fn caller(role: Role) -> Caller {
    Caller { name: role.to_string(), role, device: None }
}

async fn a_revoked_token_stays_revoked_when_the_relay_restarts(lab: Fixture) {
    let first = |secret: &[u8], chosen| FirstToken { role: Role::Enroll, hash: Digest::of(secret), chosen };
    assert_eq!(lab.store.write(first(b"old", true)).await.unwrap(), FirstTokenOutcome::Installed);
    assert_eq!(lab.store.write(first(b"new", true)).await.unwrap(), FirstTokenOutcome::Installed);
    assert!(lab.store.caller(Digest::of(b"old")).await.unwrap().is_none());
    lab.store.write(RevokeToken("enroll".into())).await.unwrap();
    assert_eq!(lab.store.write(first(b"new", true)).await.unwrap(), FirstTokenOutcome::Revoked);
    assert_eq!(lab.store.write(first(b"generated", false)).await.unwrap(), FirstTokenOutcome::NotNeeded);
    assert!(lab.store.tokens().await.unwrap().is_empty());
}

async fn a_removed_device_ends_its_runs_and_frees_its_name(lab: Fixture) {
    let agent = lab.agent("tv").await;
    let takeover =
        || Enroll(Enrolment { name: "tv".into(), kind: DeviceKind::Agent, token_hash: Digest::of(b"other") });
    assert_eq!(code(lab.store.write(takeover()).await), Some(Conflict));
    let runs = [lab.start(1, RunOptions::default()).await, lab.start(1, RunOptions::default()).await];
    lab.post(agent, &lab.claim(agent).await.unwrap(), 0, &[]).await.unwrap();
    lab.store
        .write(Reserve { name: "tv".into(), duration: Some(Millis(5000)), by: caller(Role::Tester) })
        .await
        .unwrap();
    let remove = |role| RemoveDevice { name: "tv".into(), by: Some(caller(role)) };
    assert_eq!(code(lab.store.write(remove(Role::Tester)).await), Some(Forbidden));
    lab.store.write(remove(Role::Admin)).await.unwrap();
    assert_eq!([lab.outcome(runs[0]).await, lab.outcome(runs[1]).await], ["error u0:error", "error u0:not_run"]);
    assert!(lab.store.caller(Digest::of(b"tv")).await.unwrap().is_none());
    lab.store.write(takeover()).await.unwrap();
}

async fn pairing_codes_and_invitations_work_once_and_expire(lab: Fixture) {
    let pair = async |secret: &[u8]| {
        let start = StartPairing { token: Digest::of(secret), address: "here".into(), user_agent: "TV".into() };
        match lab.store.write(start).await.unwrap() {
            PairingState::Waiting { code, .. } => code,
            PairingState::Paired { name } => name,
        }
    };
    let approve = async |shown: &str, name: &str| {
        let approval = Approval { name: name.into(), tags: vec!["tv".into()] };
        code(lab.store.write(ApprovePairing { code: shown.to_lowercase(), approval }).await)
    };
    let invite = async |name: &str, role| {
        let invitation =
            Invitation { hash: Digest::of(name.as_bytes()), name: name.into(), tags: vec![], temporary: false };
        code(lab.store.write(Invite { invitation, by: caller(role) }).await)
    };
    let join = async |link: &[u8], secret: &[u8]| {
        code(
            lab.store
                .write(EnrollBrowser { credential: Digest::of(link), token: Digest::of(secret), name: None })
                .await,
        )
    };
    let (shown, late) = (pair(b"tv").await, pair(b"late").await);
    assert_eq!((pair(b"tv").await, lab.store.pairings().await.unwrap().len()), (shown.clone(), 2));
    assert_eq!(
        [approve(&shown, "tv").await, approve(&shown, "tv").await, approve(&shown, "x").await],
        [None, None, Some(NotFound)]
    );
    assert_eq!(pair(b"tv").await, "tv");
    assert_eq!(
        [invite("a", Role::Tester).await, invite("a", Role::Admin).await, invite("b", Role::Admin).await],
        [Some(Forbidden), None, None]
    );
    assert_eq!(
        [join(b"a", b"1").await, join(b"a", b"1").await, join(b"a", b"2").await],
        [None, None, Some(Unauthenticated)]
    );

    let mut sql = lab.store.read().await.unwrap();
    sql.execute("UPDATE pairings SET expires = expires - 600001", args![]).await.unwrap();
    sql.execute("UPDATE invitations SET expires = expires - 600001", args![]).await.unwrap();
    assert_eq!([approve(&late, "late").await, join(b"b", b"3").await], [Some(NotFound), Some(Unauthenticated)]);
    assert_ne!(pair(b"late").await, late);
}

async fn a_prompt_takes_one_answer(lab: Fixture) {
    let (agent, _) = (lab.agent("tv").await, lab.start(1, RunOptions::default()).await);
    let job = lab.claim(agent).await.unwrap();
    let events = [unit(0, 1, "").remove(0), json!({"prompt": {"key": "k", "case": "a", "page": "ask.html"}})];
    lab.post(agent, &job, 0, &events).await.unwrap();
    let id = lab.store.prompts().await.unwrap()[0].id;
    assert_eq!(lab.store.instructions_of(id).await.unwrap().1.page.unwrap(), "ask.html");
    let photo = Some((Digest::of(b"photo"), 5, "png"));
    let answer = |key| AnswerPrompt { id, key, verdict: Judgement::Failed, comment: None, by: "tester".into(), photo };
    for (key, expected) in [(Uuid::nil(), None), (Uuid::nil(), None), (Uuid::max(), Some(Conflict))] {
        assert_eq!(code(lab.store.write(answer(key)).await), expected);
    }
    let mail = lab.store.mail(job.id, agent.device, agent.session, 0).await.unwrap().mail;
    assert_eq!((mail.len(), &mail[0].body["by"], lab.store.prompts().await.unwrap().len()), (1, &json!("tester"), 0));
}

async fn an_installed_version_keeps_its_content(lab: Fixture) {
    let install = async |units, replace| {
        let installation = Installation { bundle: lab.bundle(units).await, replace };
        code(lab.store.write(InstallPack { installation, by: "tester".into() }).await)
    };
    assert_eq!(
        [install(1, false).await, install(1, false).await, install(2, false).await],
        [None, None, Some(Conflict)]
    );
    assert_eq!((install(2, true).await, lab.store.packs().await.unwrap()[0].units), (None, 2));
    lab.store.write(RemovePack { name: "pack".into(), version: "1".into() }).await.unwrap();
    assert!(lab.store.packs().await.unwrap().is_empty());
}

async fn a_doomed_file_can_be_sent_again_once_nobody_can_still_delete_it(lab: Fixture) {
    let send = async || code(lab.store.write(ExpectBlob(Shelf::Artifacts, Digest::of(b"file"))).await);
    let age = async |statement| lab.store.read().await.unwrap().execute(statement, args![]).await.unwrap();
    let doom = async |address| {
        age("UPDATE blobs SET written = 0").await;
        let relay = lab.relay_at(address).await;
        let doom = DoomBlobs { shelf: Shelf::Artifacts, after: String::new(), grace: Millis(1) };
        assert_eq!((relay.write(doom).await.unwrap().0.len(), send().await), (1, Some(Unavailable)));
        relay
    };
    assert_eq!(send().await, None);

    doom("crashes:1").await;
    lab.relay_at("another:1").await;
    assert_eq!(send().await, Some(Unavailable));
    lab.relay_at("crashes:1").await;
    assert_eq!(send().await, None);

    doom("stops:1").await.write(Leave).await.unwrap();
    assert_eq!(send().await, None);

    doom("falls-silent:1").await;
    lab.store.give_up_relays_silent_since(i64::MAX).await.unwrap();
    assert_eq!(send().await, Some(Unavailable));
    age("UPDATE blobs SET doomed = doomed - 300001").await;
    assert_eq!(send().await, None);
}

async fn a_result_with_the_longest_names_is_stored(lab: Fixture) {
    // Random, as PostgreSQL compresses what it can.
    let mut random = fastrand::Rng::with_seed(1);
    let mut name = |length| String::from_iter(std::iter::repeat_with(|| random.alphanumeric()).take(length));
    let (agent, bundle) = (lab.agent(&name(100)).await, lab.bundle_of([name(limits::NAME_BYTES)]).await);
    let known_failures = vec![KnownFailure { test: "*".into(), selector: None, bug: name(limits::NAME_BYTES) }];
    let run = lab.submit(NewRun::new(bundle, RunOptions { known_failures, ..RunOptions::default() })).await.unwrap();
    let job = lab.claim(agent).await.unwrap();
    lab.post(agent, &job, 0, &finished(unit(0, 1, &format!("{}:failed", name(limits::NAME_BYTES))))).await.unwrap();
    assert_eq!(lab.store.run(run.id).await.unwrap().summary.excused, 1);
}
