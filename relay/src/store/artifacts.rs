//! Attaches files, already durable in blob storage, to a run.

use relaylab_protocol::ProblemCode::{Invalid, TooLarge};
use relaylab_protocol::*;
use uuid::Uuid;

use super::job::{Executor, OpenJob};
use super::sql::args;
use super::writer::Tx;
use super::{Operation, Result, Turn, refuse};

pub(crate) struct AddArtifact {
    pub job: Uuid,
    pub executor: Executor,
    pub artifact: NewArtifact,
    pub size: u64,
}

impl Operation for AddArtifact {
    type Output = ();
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let mut job = OpenJob::load_for(tx, self.job, self.executor).await?;
        attach(tx, &mut job, self.artifact.clone(), self.size).await?;
        job.journal.save(tx).await
    }
}

pub(crate) struct LoseArtifact {
    pub job: Uuid,
    pub executor: Executor,
    pub lost: LostArtifact,
}

impl Operation for LoseArtifact {
    type Output = ();
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let mut job = OpenJob::load_for(tx, self.job, self.executor).await?;
        if job.closed || job.progress.lost_artifact.is_some() {
            return Ok(());
        }
        let message = format!("cannot send the artifact {}: {}", self.lost.name, self.lost.reason);
        job.progress.lost_artifact = Some(limits::clip(message, limits::MESSAGE_BYTES));
        job.save(tx).await
    }
}

pub(super) async fn attach(tx: &mut Tx, job: &mut OpenJob, artifact: NewArtifact, size: u64) -> Result<()> {
    let NewArtifact { unit, attempt, name, sha256 } = artifact;
    let Some(unit_name) = job.journal.context.manifest.units.get(unit as usize).map(|unit| unit.name.clone()) else {
        return refuse(Invalid, format!("the job's bundle has no unit {unit}"));
    };
    let name = limits::clip(name, limits::NAME_BYTES);
    let key = || args![job.id.to_string(), i64::from(unit), i64::from(attempt)];
    let query = "SELECT COUNT(*) FROM artifacts WHERE job_id = $1 AND unit = $2 AND attempt = $3";
    if tx.one::<(i64,)>(query, key()).await?.0 as usize > 2 * limits::ARTIFACTS_PER_UNIT {
        return refuse(TooLarge, format!("{unit_name} has more than {} artifacts", limits::ARTIFACTS_PER_UNIT));
    }
    let mut values = key();
    values.add(&name).add(sha256.to_string()).add(size as i64);
    let statement = "INSERT INTO artifacts (job_id, unit, attempt, name, digest, size) VALUES ($1, $2, $3, $4, $5, $6) \
                         ON CONFLICT DO NOTHING";
    if tx.execute(statement, values).await? > 0 {
        let artifact = Artifact { device: job.subject.name.clone(), unit: unit_name, attempt, name, sha256, size };
        job.journal.push(&Entry::Artifact(artifact));
    }
    Ok(())
}
