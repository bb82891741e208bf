//! Questions that wait for a tester, and the one answer that each gets.

use relaylab_protocol::ProblemCode::{Conflict, NotFound};
use relaylab_protocol::*;
use uuid::Uuid;

use super::job::OpenJob;
use super::sql::{args, from_json, parse, timestamp, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, artifacts, mail, refuse};

fn no_such_prompt<T>(id: u64) -> Result<T> {
    refuse(NotFound, format!("there is no prompt {id}; `harness prompts` lists those that wait"))
}

impl Store {
    /// Oldest first.
    pub async fn prompts(&self) -> Result<Vec<Prompt>> {
        let query = "SELECT id, run_id, device, test, question, expires FROM prompts WHERE is_open = 1";
        let rows: Vec<(i64, i64, String, String, String, i64)> = self.read().await?.all(query, args![]).await?;
        let prompt = |(id, run, device, test, question, expires): (i64, _, _, _, String, _)| {
            Ok(prompt(id, RunId(run), device, test, from_json(&question)?, expires))
        };
        let mut prompts = rows.into_iter().map(prompt).collect::<Result<Vec<_>>>()?;
        prompts.sort_by_key(|prompt| prompt.id);
        Ok(prompts)
    }

    /// A prompt's question, and the bundle that holds its instructions.
    pub async fn instructions_of(&self, id: u64) -> Result<(Digest, Question)> {
        let query = "SELECT r.bundle, p.question FROM prompts p JOIN runs r ON r.id = p.run_id WHERE p.id = $1";
        let row = self.read().await?.optional::<(String, String)>(query, args![id as i64]).await?;
        let Some((bundle, question)) = row else { return no_such_prompt(id) };
        Ok((parse(&bundle)?, from_json(&question)?))
    }
}

fn prompt(id: i64, run: RunId, device: String, test: String, question: Question, expires: i64) -> Prompt {
    let Question { text, page, link, only_skip, .. } = question;
    let has_instructions = page.is_some() || link.is_some();
    Prompt { id: id as u64, run, device, test, text, has_instructions, link, only_skip, expires: timestamp(expires) }
}

impl OpenJob {
    /// A job has one open prompt at most.
    pub(super) async fn ask(&mut self, tx: &mut Tx, question: &Question) -> Result<()> {
        self.close_prompt(tx).await?;
        let Some(current) = &mut self.progress.current else { return Ok(()) };
        let case = question.case.clone().map(|case| limits::clip(case, limits::NAME_BYTES));
        let test = self.journal.context.unit(current.task.unit)?.test_name(case.as_deref());
        let text = question.text.clone().map(|text| limits::clip(text, limits::MESSAGE_BYTES));
        let link = question.link.clone().filter(|link| link.len() <= limits::NAME_BYTES);
        let question = Question { text, link, ..question.clone() };
        let (run, device, expires) = (self.journal.id, self.subject.name.clone(), current.times_out);
        let statement = "INSERT INTO prompts (run_id, job_id, device, test, question, expires) \
                         VALUES ($1, $2, $3, $4, $5, $6) RETURNING id";
        let values = args![run.0, self.id.to_string(), &device, &test, to_json(&question), expires];
        let (id,) = tx.returning::<(i64,)>(statement, values).await?.pop().ok_or(sqlx::Error::RowNotFound)?;
        current.prompt = Some(id as u64);
        self.journal.push(&Entry::Prompt(prompt(id, run, device, test, question, expires)));
        Ok(())
    }

    pub(super) async fn close_prompt(&mut self, tx: &mut Tx) -> Result<()> {
        if let Some(prompt) = self.progress.current.as_mut().and_then(|current| current.prompt.take()) {
            tx.execute("UPDATE prompts SET is_open = 0 WHERE id = $1", args![prompt as i64]).await?;
            self.journal.push(&Entry::PromptClosed { prompt });
        }
        Ok(())
    }
}

pub(crate) struct AnswerPrompt {
    pub id: u64,
    pub key: Uuid,
    pub verdict: Judgement,
    pub comment: Option<String>,
    pub by: String,
    /// Its digest, size and file extension; it is durable already.
    pub photo: Option<(Digest, u64, &'static str)>,
}

impl Operation for AnswerPrompt {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Self { id, verdict, by, .. } = self;
        let query = "SELECT job_id, test, question, is_open, answer_key, answer FROM prompts WHERE id = $1";
        let row = tx
            .optional::<(String, String, String, i64, Option<String>, Option<String>)>(query, args![*id as i64])
            .await?;
        let (job, test, question) = match row {
            None => return no_such_prompt(*id),
            Some((.., Some(key), _)) if key == self.key.to_string() => return Ok(()),
            Some((.., Some(first))) => {
                return refuse(Conflict, format!("prompt {id} was already {}", from_json::<Answer>(&first)?.message));
            }
            Some((.., 0, _, _)) => return refuse(Conflict, format!("prompt {id} is over: its test has ended")),
            Some((job, test, question, ..)) => (parse(&job)?, test, from_json::<Question>(&question)?),
        };
        if question.only_skip && *verdict != Judgement::Skipped {
            return refuse(
                ProblemCode::Invalid,
                format!("the device's reports decide {test}; prompt {id} can only be skipped"),
            );
        }
        let comment = self.comment.as_deref().map(str::trim).filter(|comment| !comment.is_empty());
        let comment = comment.map(|comment| limits::clip(comment.into(), limits::MESSAGE_BYTES / 2));
        let said = comment.as_ref().map_or(String::new(), |comment| format!(": {comment}"));
        let message = format!("marked {verdict} by {by}{said}");
        let answer = Answer { key: question.key, verdict: *verdict, by: by.clone(), comment, message };
        let values = args![self.key.to_string(), to_json(&answer), *id as i64];
        tx.execute("UPDATE prompts SET answer_key = $1, answer = $2 WHERE id = $3", values).await?;

        let mut job = OpenJob::load(tx, job).await?;
        job.journal.notice(Some(&job.subject.name), format!("{test} was {}", answer.message));
        let task = job.progress.current.as_ref().map(|current| (current.task.unit, current.task.attempt));
        if let Some(((sha256, size, extension), (unit, attempt))) = self.photo.zip(task) {
            let photo = NewArtifact { unit, attempt, name: format!("photo-{id}.{extension}"), sha256 };
            artifacts::attach(tx, &mut job, photo, size).await?;
        }
        job.close_prompt(tx).await?;
        let (to, topic, body) = (DEVICE_ROLE.into(), Mail::ANSWER.into(), serde_json::json!(answer));
        mail::deliver(tx, job.id, "relay", &NewMail { key: self.key, to, topic, body }).await?;
        job.save(tx).await
    }
}
