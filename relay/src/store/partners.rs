//! Partner roles: who can fill them, taking all of a job's at once, and losing one.

use std::collections::BTreeMap;

use relaylab_protocol::*;
use uuid::Uuid;

use super::devices::DeviceRow;
use super::job::OpenJob;
use super::journal::Plan;
use super::sql::{Sql, args};
use super::writer::Tx;
use super::{Operation, Result, mail, refuse};
use crate::wakeups::Topic;

/// The devices that may fill each role, by id.
pub(super) type Casting = BTreeMap<String, Vec<i64>>;

/// Decided when a run starts. Refuses a run for which one of `devices` could never get its partners.
pub(super) fn cast(
    roles: &BTreeMap<&String, &Selector>,
    pool: &[&DeviceRow],
    devices: &[&DeviceRow],
) -> Result<Casting> {
    let fillers = |selector: &Selector| {
        let mut able: Vec<_> =
            pool.iter().filter(|device| device.profile.executes.contains(Profile::RELAYED)).collect();
        able.retain(|device| selector.matches(&device.profile));
        // Devices that do nothing else are asked first.
        able.sort_by_key(|device| device.kind != DeviceKind::Partner);
        able.iter().map(|device| device.id).collect()
    };
    let casting: Casting = roles.iter().map(|(role, selector)| ((*role).clone(), fillers(selector))).collect();
    for device in devices {
        if let Err(role) = fill(&casting, |partner| partner != device.id) {
            let (selector, name) = (&roles[&role], device.name());
            let problem = format!("no device is left for the role `{role}` ({selector}) beside {name}");
            return refuse(
                ProblemCode::Invalid,
                format!("{problem}; start a `partner-agent`, or join a browser, that matches"),
            );
        }
    }
    Ok(casting)
}

/// Gives each role a device of its own, or names a role that must go without.
fn fill(casting: &Casting, is_available: impl Fn(i64) -> bool) -> Result<BTreeMap<i64, &str>, String> {
    /// Finds `role` a device, moving other roles aside if they have somewhere to go.
    fn place<'a>(
        role: &'a str,
        casting: &Casting,
        may_try: &mut dyn FnMut(i64) -> bool,
        taken: &mut BTreeMap<i64, &'a str>,
    ) -> bool {
        casting[role].iter().any(|&device| {
            let is_free = may_try(device)
                && taken.get(&device).copied().is_none_or(|other| place(other, casting, may_try, taken));
            is_free.then(|| taken.insert(device, role)).is_some()
        })
    }
    let mut taken = BTreeMap::new();
    for role in casting.keys() {
        let mut tried = std::collections::HashSet::new();
        if !place(role, casting, &mut |device| is_available(device) && tried.insert(device), &mut taken) {
            return Err(role.clone());
        }
    }
    Ok(taken)
}

/// Why a device cannot have its partners now.
pub(super) struct Shortage {
    pub reason: String,
    /// Waiting for other jobs to end will not help.
    pub is_offline: bool,
}

impl Sql {
    /// The partners that are free for `device` now, as role, id and name.
    pub(super) async fn find_partners(
        &mut self,
        Plan { casting, owner, .. }: &Plan,
        device: i64,
    ) -> Result<Result<Vec<(String, i64, String)>, Shortage>> {
        if casting.is_empty() {
            return Ok(Ok(Vec::new()));
        }
        let ids: std::collections::BTreeSet<_> =
            casting.values().flatten().filter(|id| **id != device).map(i64::to_string).collect();
        let condition = format!("d.id IN ({})", Vec::from_iter(ids.into_iter().chain(["0".into()])).join(","));
        let known: BTreeMap<_, _> =
            self.devices_where(&condition, args![]).await?.into_iter().map(|row| (row.id, row)).collect();
        let state = |id: i64| match known.get(&id).map(|row| (row.state().0, &row.reservation)) {
            Some((DeviceState::Reserved, Some((by, _)))) if by == owner => Some(DeviceState::Idle),
            found => found.map(|(state, _)| state),
        };
        Ok(match fill(casting, |id| state(id) == Some(DeviceState::Idle)) {
            Ok(taken) => Ok(taken.into_iter().map(|(id, role)| (role.into(), id, known[&id].name().into())).collect()),
            Err(role) => {
                let is_there =
                    |id| matches!(state(id), Some(DeviceState::Idle | DeviceState::Busy | DeviceState::Reserved));
                let absent = fill(casting, is_there).err();
                let reason = match &absent {
                    Some(role) => format!("without a partner for the role `{role}`: none is online"),
                    None => format!("without a partner for the role `{role}`: all are busy"),
                };
                Err(Shortage { reason, is_offline: absent.is_some() })
            }
        })
    }

    /// The names of the devices that a job holds, by role.
    pub(super) async fn roles(&mut self, job: Uuid) -> Result<BTreeMap<String, String>> {
        let query = "SELECT a.role, d.name FROM allocations a JOIN devices d ON d.id = a.device_id WHERE a.job_id = $1";
        Ok(self.all::<(String, String)>(query, args![job.to_string()]).await?.into_iter().collect())
    }
}

/// Takes a partner out of its job, which goes on without it.
pub(super) struct LosePartner {
    pub job: Uuid,
    pub device: i64,
    pub reason: String,
}

impl Operation for LosePartner {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let statement = "DELETE FROM allocations WHERE device_id = $1 AND job_id = $2 RETURNING role";
        let Some((role,)) = tx.returning::<(String,)>(statement, args![self.device, self.job.to_string()]).await?.pop()
        else {
            return Ok(());
        };
        let (mut job, reason) =
            (OpenJob::load(tx, self.job).await?, format!("the partner `{role}` was lost: {}", self.reason));
        job.journal.notice(Some(&job.subject.name), &reason);
        let body = serde_json::json!({"role": role, "reason": reason});
        mail::deliver(
            tx,
            job.id,
            "relay",
            &NewMail { key: Uuid::new_v4(), to: DEVICE_ROLE.into(), topic: Mail::LOST.into(), body },
        )
        .await?;
        job.progress.lost_roles.insert(role, reason);
        tx.wake(Topic::Device(self.device));
        job.save(tx).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_role_gives_way_to_one_that_has_no_other_choice() {
        let casting: Casting = [("any".into(), vec![1, 2]), ("phone".into(), vec![1])].into();
        assert_eq!(fill(&casting, |_| true).unwrap(), [(1, "phone"), (2, "any")].into());
        assert_eq!(fill(&casting, |device| device == 1).unwrap_err(), "phone");
    }
}
