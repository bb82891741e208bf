//! A job's mailbox: the one way to talk to the devices that it holds.

use relaylab_protocol::ProblemCode::{Conflict, Forbidden, Invalid, NotFound, TooLarge};
use relaylab_protocol::*;
use uuid::Uuid;

use super::job::{Executor, OpenJob};
use super::partners::LosePartner;
use super::sql::{Sql, args, from_json, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, Turn, refuse};
use crate::wakeups::Topic;

const PAGE_ROWS: i64 = 64;

impl Sql {
    /// The role in which a job holds a device, or `None` if the job was the device's and is over.
    async fn role_in(&mut self, job: Uuid, device: i64, session: Uuid) -> Result<Option<String>> {
        let query = "SELECT a.role, d.session FROM allocations a JOIN devices d ON d.id = a.device_id \
                     WHERE a.device_id = $1 AND a.job_id = $2";
        match self.optional::<(String, Option<String>)>(query, args![device, job.to_string()]).await? {
            Some((role, current)) => super::devices::check_session(current.as_deref(), session).map(|()| Some(role)),
            None => {
                // A partner leaves no mark on a job, so it is known by the casting of the job's run.
                let run =
                    self.optional::<(i64,)>("SELECT run_id FROM jobs WHERE id = $1", args![job.to_string()]).await?;
                if let Some((run,)) = run
                    && self.context_of(RunId(run)).await?.plan.casting.values().any(|able| able.contains(&device))
                {
                    return Ok(None);
                }
                self.authorize(job, Executor::Agent { device, session }).await.map(|_| None)
            }
        }
    }
}

impl Store {
    pub async fn mail(&self, job: Uuid, device: i64, session: Uuid, after: u64) -> Result<Mailbox> {
        let mut sql = self.read().await?;
        let Some(role) = sql.role_in(job, device, session).await? else {
            return Ok(Mailbox { mail: Vec::new(), closed: true });
        };
        sql.mailbox(job, &role, after).await
    }

    /// The browser that is a partner in `job` under this session. An app's page knows the session, and no more.
    pub async fn browser_with_ticket(&self, job: Uuid, ticket: Uuid) -> Result<Option<i64>> {
        let query = "SELECT d.id FROM allocations a JOIN devices d ON d.id = a.device_id \
                     WHERE a.job_id = $1 AND d.session = $2 AND d.kind = 'browser' AND a.role <> 'device'";
        Ok(self
            .read()
            .await?
            .optional::<(i64,)>(query, args![job.to_string(), ticket.to_string()])
            .await?
            .map(|(id,)| id))
    }

    /// What the executor of an OTA job is sent.
    pub async fn emulator_mail(&self, job: Uuid, after: u64) -> Result<Mailbox> {
        let closed = !self.is_open(job).await?;
        Ok(Mailbox { closed, ..self.read().await?.mailbox(job, DEVICE_ROLE, after).await? })
    }
}

impl Sql {
    async fn mailbox(&mut self, job: Uuid, role: &str, after: u64) -> Result<Mailbox> {
        let query = "SELECT number, sender, topic, body FROM mail WHERE job_id = $1 AND number > $2 AND recipient = $3 \
                     ORDER BY number LIMIT $4";
        let rows: Vec<(i64, String, String, String)> =
            self.all(query, args![job.to_string(), after as i64, role, PAGE_ROWS]).await?;
        let mail = |(number, from, topic, body): (i64, _, _, String)| {
            Ok(Mail { number: number as u64, from, topic, body: from_json(&body)? })
        };
        Ok(Mailbox { mail: rows.into_iter().map(mail).collect::<Result<_>>()?, closed: false })
    }
}

pub(crate) enum Sender {
    Agent {
        device: i64,
        session: Uuid,
    },
    /// An operator, by the name of the token.
    Token(String),
    Relay,
}

pub(crate) struct SendMail {
    pub job: Uuid,
    pub from: Sender,
    pub mail: NewMail,
}

impl Operation for SendMail {
    type Output = ();
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Self { job, mail, .. } = self;
        super::job::lock(tx, *job).await?;
        let sender = match &self.from {
            Sender::Agent { device, session } => match tx.role_in(*job, *device, *session).await? {
                Some(role) => role,
                None => return refuse(Conflict, format!("job {job} no longer holds this device")),
            },
            Sender::Relay => "relay".into(),
            Sender::Token(token) => format!("token:{token}"),
        };
        if let Sender::Agent { device, .. } = self.from
            && mail.topic == Mail::LOST
            && ![DEVICE_ROLE, UPDATED_ROLE].contains(&&*sender)
        {
            let reason = limits::clip(mail.body.as_str().unwrap_or_default().into(), limits::MESSAGE_BYTES / 2);
            return LosePartner { job: *job, device, reason }.apply(tx).await;
        }
        if [Mail::CANCEL, Mail::ANSWER, Mail::LOST].contains(&&*mail.topic) {
            return refuse(Forbidden, format!("only the relay sends mail with the topic `{}`", mail.topic));
        }
        check_name("topic", &mail.topic).or_else(|message| refuse(Invalid, message))?;
        let roles: Vec<(String,)> =
            tx.all("SELECT role FROM allocations WHERE job_id = $1", args![job.to_string()]).await?;
        if roles.is_empty() {
            return refuse(Conflict, format!("job {job} is not open"));
        }
        if mail.to != DEVICE_ROLE && !roles.iter().any(|(role,)| *role == mail.to) {
            let lost = OpenJob::load(tx, *job).await?.progress.lost_roles.remove(&mail.to);
            return refuse(NotFound, lost.unwrap_or_else(|| format!("job {job} has no role `{}`", mail.to)));
        }
        deliver(tx, *job, &sender, mail).await
    }
}

pub(super) async fn deliver(tx: &mut Tx, job: Uuid, sender: &str, mail: &NewMail) -> Result<()> {
    let body = to_json(&mail.body);
    let query = "SELECT COALESCE(MAX(number), 0) FROM mail WHERE job_id = $1";
    let (last,): (i64,) = tx.one(query, args![job.to_string()]).await?;
    if mail.topic != Mail::CANCEL && (body.len() > limits::MAIL_BYTES || last as u64 >= limits::MAIL_PER_JOB) {
        return refuse(TooLarge, "a job's mailbox takes up to 1000000 messages of up to 256 KiB each");
    }
    let statement = "INSERT INTO mail (job_id, number, key, recipient, sender, topic, body) \
                     VALUES ($1, $2, $3, $4, $5, $6, $7) ON CONFLICT DO NOTHING";
    // The sender is part of the key, so that nobody can use up another's.
    let key = format!("{sender} {}", mail.key);
    tx.execute(statement, args![job.to_string(), last + 1, key, &mail.to, sender, &mail.topic, body]).await?;
    tx.wake(Topic::Job(job));
    Ok(())
}
