//! Starts a run: chooses its devices and stores its whole plan before anything executes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use relaylab_protocol::ProblemCode::{BundleMissing, Forbidden, Invalid};
use relaylab_protocol::*;
use uuid::Uuid;

use super::devices::DeviceRow;
use super::dispatch::skip_impossible;
use super::job::OpenJob;
use super::journal::{Journal, Plan, RunContext};
use super::sql::{args, to_json};
use super::writer::Tx;
use super::{AddBundle, Operation, Result, Turn, emulation, partners, queue, refuse, rerun};
use crate::wakeups::Topic;

const DEFAULT_WAIT: Millis = Millis::seconds(3600);
/// A listed unit is cut into this many parts for each device, so that a slow part delays little.
const PARTS_PER_DEVICE: u32 = 4;
const MOST_NAMES_LISTED: usize = 30;

pub(crate) struct StartRun {
    pub request: NewRun,
    pub owner: String,
    pub sealed_secrets: Option<Vec<u8>>,
    /// The device-web listener, as the caller reaches it.
    pub web_url: Option<String>,
}

/// Queue entries, and the devices that may take them, by audience.
#[derive(Default)]
struct Distribution {
    entries: Vec<(String, Vec<Task>)>,
    audiences: BTreeMap<String, Vec<i64>>,
}

impl Operation for StartRun {
    type Output = Run;
    const TURN: Turn = Turn::Alongside;

    async fn apply(&self, tx: &mut Tx) -> Result<Run> {
        let NewRun { key, bundle, options, rerun_of, .. } = &self.request;
        if let Some(run) = tx.run_with_key(*key).await? {
            return Ok(run);
        }
        if !tx.has_bundle(*bundle).await? {
            return refuse(BundleMissing, format!("the relay does not have the bundle {bundle}; upload it first"));
        }
        let manifest = tx.manifest(*bundle).await?;
        check_options(options)?;
        let secrets = manifest.check_secrets(&self.request.secrets, &options.properties);
        secrets.or_else(|message| refuse(Invalid, message))?;

        let is_ota = manifest.pack_type == PackType::Ota;
        let handset =
            if is_ota { emulation::admit(tx, &manifest, options, self.web_url.as_deref()).await? } else { None };

        let scopes = options.filter.select(&manifest.units);
        let units = scopes.iter().map(|(index, _)| &manifest.units[*index as usize]);
        let needs_others = self.request.among.is_some()
            || rerun_of.is_some()
            || !options.roles.is_empty()
            || units.clone().any(|unit| !unit.roles.is_empty() || unit.requires.is_some());
        let matching = match options.selector.as_ref().filter(|_| !needs_others) {
            Some(selector) => tx.devices_by_word(selector).await?,
            None => None,
        };
        // A run that will be refused is told what the lab has.
        let is_usable = |device: &DeviceRow| {
            matches!(device.kind, DeviceKind::Agent | DeviceKind::Browser) && device.temporary_for.is_none()
        };
        let everyone = match matching.filter(|devices| devices.iter().any(is_usable)) {
            Some(devices) => devices,
            None => tx.devices_where("1 = 1", args![]).await?,
        };
        // A temporary browser serves only the command that started it, which names it.
        let among = |names: &Option<Vec<String>>| -> Vec<_> {
            let is_named = |device: &DeviceRow| names.as_ref().map(|names| names.contains(&device.profile.name));
            let is_usable = |device: &&DeviceRow| match &device.temporary_for {
                Some(owner) => *owner == self.owner && is_named(device) == Some(true),
                None => is_named(device) != Some(false),
            };
            everyone.iter().filter(is_usable).collect()
        };
        let known = among(if handset.is_some() { &None } else { &self.request.among });
        let profiles: Vec<_> = everyone.iter().map(|device| &device.profile).collect();
        let of_units = units.clone().flat_map(|unit| unit.requires.iter().chain(unit.roles.values()));
        let checked = options
            .selector
            .iter()
            .chain(options.roles.values())
            .chain(of_units)
            .try_for_each(|selector| selector.check_numbers(&profiles));
        checked.or_else(|message| refuse(Invalid, message))?;
        let leftovers = match rerun_of {
            Some(parent) => Some(rerun::Leftovers::of(tx, *parent, &self.request, &manifest, &scopes).await?),
            None => None,
        };
        let kinds: BTreeSet<_> = scopes.iter().map(|(index, _)| manifest.units[*index as usize].kind()).collect();
        let (devices, left_out) = match leftovers.as_ref().filter(|_| options.spread == Spread::Every) {
            Some(leftovers) => (leftovers.devices(&known)?, Vec::new()),
            None if let Some(name) = &handset => {
                (known.iter().copied().filter(|device| device.name() == name).collect(), Vec::new())
            }
            None => select_devices(&known, options, &kinds, is_ota)?,
        };
        emulation::check_clients(&manifest, &devices)?;
        if let Some(device) = devices.iter().find(|device| !manifest.secrets.is_empty() && !device.trusted) {
            let name = device.name();
            let remedy = format!("have an admin run `harness devices trust {name}`, or leave it out with --device");
            return refuse(Forbidden, format!("the pack has secrets, and {name} is not trusted with them; {remedy}"));
        }

        let pool = among(&self.request.partners_among);
        let roles =
            units.flat_map(|unit| &unit.roles).map(|(role, own)| (role, options.roles.get(role).unwrap_or(own)));
        let roles: BTreeMap<_, _> = roles.collect();
        if let Some(unknown) = options.roles.keys().find(|role| !roles.contains_key(role)) {
            return refuse(Invalid, format!("no test of this run has the role `{unknown}`"));
        }
        if self.request.partners_among.is_some() {
            check_embedded_roles(&roles, &pool)?;
        }
        let casting = partners::cast(&roles, &pool, &devices)?;
        let whole: Agenda = scopes.into_iter().map(|(unit, scope)| Task::first_attempt(unit, scope)).collect();
        let agenda_for =
            |device: Option<&str>| leftovers.as_ref().map_or_else(|| whole.clone(), |left| left.agenda(device));
        let distribution = distribute(&manifest, options.spread, &devices, agenda_for);
        let plan = Plan {
            devices: devices.iter().map(|device| device.name().into()).collect(),
            left_out,
            units: distribution.entries.iter().flat_map(|(_, tasks)| tasks).map(|task| u64::from(task.count)).sum(),
            rerun_of: *rerun_of,
            first_attempt: leftovers.as_ref().map_or(1, |leftovers| leftovers.attempt),
            casting,
            web_url: self.web_url.clone().filter(|_| is_ota),
            owner: self.owner.clone(),
        };
        let context = RunContext { bundle: *bundle, manifest, options: options.clone(), plan };
        let mut journal = insert_run(tx, *key, &self.owner, context, self.sealed_secrets.as_deref()).await?;
        let id = journal.id;
        if let Some(leftovers) = &leftovers {
            leftovers.inherit(tx, &mut journal).await?;
        }
        distribution.store(tx, id).await?;
        for device in &devices {
            if let Some(reason) = &device.quarantine {
                let name = device.name();
                let reason = format!("{name} is quarantined ({reason}); run `harness devices restore {name}`");
                journal.notice(Some(name), &reason);
                let subject = journal.subject(&device.profile);
                queue::dismiss(tx, &mut journal, device.id, &subject, &reason).await?;
            }
            tx.wake(Topic::Device(device.id));
        }
        if is_ota {
            tx.wake(Topic::Emulator);
        }
        journal.settle(tx).await?;
        tx.run(id).await
    }
}

/// Nobody can add a `partner-agent` to an embedded lab, so the usual remedy would mislead.
fn check_embedded_roles(roles: &BTreeMap<&String, &Selector>, pool: &[&DeviceRow]) -> Result<()> {
    let is_unfilled = |(_, selector): &(_, &&Selector)| !pool.iter().any(|device| selector.matches(&device.profile));
    let Some((role, selector)) = roles.iter().find(is_unfilled) else { return Ok(()) };
    let problem = format!("the embedded lab cannot fill the role `{role}` ({selector})");
    let remedy = "use a relay with a `partner-agent` that matches";
    refuse(Invalid, format!("{problem}: its partners have only the tag `partner` and this machine's facts; {remedy}"))
}

fn check_options(options: &RunOptions) -> Result<()> {
    if options.retries > limits::RETRIES {
        return refuse(Invalid, format!("a run can have at most {} retries", limits::RETRIES));
    }
    let is_bad = |text: &String| text.contains('\0') || text.len() > limits::NAME_BYTES;
    if options.labels.len() > 100 || options.labels.iter().any(|(name, value)| is_bad(name) || is_bad(value)) {
        return refuse(Invalid, "a run can have at most 100 labels, with names and values of up to 1024 bytes");
    }
    if options.thresholds.iter().flatten().any(|threshold| !(0.0..=1e6).contains(&threshold.tolerance_percent)) {
        return refuse(Invalid, "a threshold's tolerance is a percentage of 0 or more");
    }
    if options.known_failures.iter().any(|known| is_bad(&known.bug)) {
        return refuse(Invalid, "a known failure's bug can take at most 1024 bytes");
    }
    let checked = options.properties.keys().try_for_each(|name| relaylab_pack::check_property_name(name));
    checked.or_else(|message| refuse(Invalid, message))
}

/// The devices that a run covers, and the names of those that `online` leaves out.
fn select_devices<'a>(
    known: &[&'a DeviceRow],
    options: &RunOptions,
    kinds: &BTreeSet<&str>,
    is_ota: bool,
) -> Result<(Vec<&'a DeviceRow>, Vec<String>)> {
    let is_wanted = |device: &&DeviceRow| match &options.selector {
        Some(selector) if is_ota => device.kind != DeviceKind::Partner && selector.matches(&device.profile),
        Some(selector) => {
            matches!(device.kind, DeviceKind::Agent | DeviceKind::Browser) && selector.matches(&device.profile)
        }
        None => {
            matches!(device.kind, DeviceKind::Agent | DeviceKind::Browser)
                && (device.temporary_for.is_some() || kinds.iter().all(|kind| device.profile.executes.contains(*kind)))
        }
    };
    let is_absent = |device: &&DeviceRow| {
        options.online && (!device.is_reachable() || device.quarantine.is_some() || device.absence.is_some())
    };
    let (absent, chosen): (Vec<_>, Vec<_>) = known.iter().copied().filter(is_wanted).partition(is_absent);
    if !chosen.is_empty() {
        return Ok((chosen, absent.iter().map(|device| device.name().into()).collect()));
    }
    let problem = match &options.selector {
        _ if known.is_empty() => return refuse(Invalid, "the lab has no devices yet; start a `microagent` on one"),
        _ if !absent.is_empty() => "no matching device is online".into(),
        Some(selector) => format!("no device matches `{selector}`"),
        None => format!(
            "no device can execute this pack, whose units are of the kinds {}",
            Vec::from_iter(kinds.iter().copied()).join(", ")
        ),
    };
    let describe = |device: &DeviceRow| {
        let notes = std::iter::once(device.state().0.as_str()).chain(device.profile.tags.iter().map(String::as_str));
        format!("{} ({})", device.name(), notes.collect::<Vec<_>>().join(", "))
    };
    let mut names: Vec<_> = known.iter().copied().take(MOST_NAMES_LISTED).map(describe).collect();
    if known.len() > names.len() {
        names.push(format!("and {} more", known.len() - names.len()));
    }
    refuse(Invalid, format!("{problem}; the lab has {}", names.join(", ")))
}

fn distribute(
    manifest: &Manifest,
    spread: Spread,
    devices: &[&DeviceRow],
    agenda_for: impl Fn(Option<&str>) -> Agenda,
) -> Distribution {
    let mut distribution = Distribution::default();
    let units_of = |mut agenda: Agenda| {
        std::iter::from_fn(move || agenda.pop()).map(|task| (&manifest.units[task.unit as usize], task))
    };
    match spread {
        Spread::Every => {
            for device in devices {
                distribution.entries.push((device.name().into(), agenda_for(Some(device.name())).into_tasks()));
                distribution.audiences.insert(device.name().into(), vec![device.id]);
            }
        }
        Spread::Any => {
            let agenda = agenda_for(None);
            let skips = |device: &&DeviceRow| {
                units_of(agenda.clone()).filter(|(unit, _)| manifest.obstacle(unit, &device.profile).is_some()).count()
            };
            let skips: Vec<_> = devices.iter().map(skips).collect();
            let fewest = skips.iter().min();
            let best = devices.iter().zip(&skips).filter(|(_, skips)| Some(*skips) == fewest);
            distribution.audiences.insert(String::new(), best.map(|(device, _)| device.id).collect());
            distribution.entries.push((String::new(), agenda.into_tasks()));
        }
        Spread::Shard => {
            for (unit, task) in units_of(agenda_for(None)) {
                let audience = queue::audience(spread, "", unit);
                let takers = distribution.audiences.entry(audience.clone()).or_insert_with(|| {
                    let able = devices.iter().filter(|device| manifest.obstacle(unit, &device.profile).is_none());
                    let able: Vec<_> = able.map(|device| device.id).collect();
                    // With none able, the first to ask skips it and says why.
                    if able.is_empty() { devices.iter().map(|device| device.id).collect() } else { able }
                });
                let is_divisible = unit.is_listed() && takers.len() > 1 && task.attempt == 1;
                let is_divisible =
                    is_divisible && devices.iter().any(|device| manifest.obstacle(unit, &device.profile).is_none());
                let of = if is_divisible { takers.len() as u32 * PARTS_PER_DEVICE } else { 1 };
                for index in 0..of {
                    let cases = Cases { part: is_divisible.then_some(Part { index, of }), ..task.cases.clone() };
                    distribution.entries.push((audience.clone(), vec![Task { cases, ..task.clone() }]));
                }
            }
        }
    }
    distribution.entries.retain(|(_, tasks)| !tasks.is_empty());
    distribution
}

impl Distribution {
    async fn store(&self, tx: &mut Tx, run: RunId) -> Result<()> {
        let members =
            self.audiences.iter().flat_map(|(audience, devices)| devices.iter().map(move |id| (audience, *id)));
        let members: Vec<_> = members.collect();
        tx.insert_many("candidates (run_id, audience, device_id)", &members, |args, (audience, device)| {
            args.add(run.0).add(*audience).add(*device);
        })
        .await?;
        queue::insert(tx, run, &self.entries).await
    }
}

async fn insert_run(
    tx: &mut Tx,
    key: Uuid,
    owner: &str,
    context: RunContext,
    secrets: Option<&[u8]>,
) -> Result<Journal> {
    let RunContext { bundle, manifest, options, plan } = &context;
    let (options_json, plan_json) = (to_json(options), to_json(plan));
    let bytes = options_json.len() + plan_json.len();
    let statement = "INSERT INTO runs (key, bundle, pack, version, owner, priority, created, wait_ms, cancel_on_disconnect, \
                     first_attempt, summary, secrets, options, plan) \
                     VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) RETURNING id";
    let mut values = args![key.to_string(), bundle.to_string(), &manifest.name, &manifest.version, owner];
    values.add(i64::from(options.priority)).add(tx.now).add(options.wait.unwrap_or(DEFAULT_WAIT).as_i64());
    values.add(i64::from(options.cancel_on_disconnect)).add(i64::from(plan.first_attempt));
    values.add(to_json(&Summary::default())).add(secrets).add(options_json).add(plan_json);
    let id = tx.returning::<(i64,)>(statement, values).await?.pop().ok_or(sqlx::Error::RowNotFound)?.0;
    let labels: Vec<_> = options.labels.iter().collect();
    tx.insert_many("run_labels (name, value, run_id)", &labels, |args, (name, value)| {
        args.add(*name).add(*value).add(id);
    })
    .await?;
    Ok(Journal::new(RunId(id), tx.remember_run((RunId(id), key.to_string()), context, bytes)))
}

/// Opens the run and the job for an offline device's results.
pub(crate) struct StartImport {
    pub import: Import,
    pub owner: String,
}

impl Operation for StartImport {
    type Output = Run;

    async fn apply(&self, tx: &mut Tx) -> Result<Run> {
        let Import { job, device, bundle, manifest, options, tasks } = &self.import;
        if let Some(run) = tx.run_with_key(*job).await? {
            return Ok(run);
        }
        check_name("device's name", &device.name).or_else(|message| refuse(Invalid, message))?;
        check_options(options)?;
        AddBundle { digest: *bundle, size: None, manifest: Arc::new(manifest.clone()) }.apply(tx).await?;
        let manifest = tx.manifest(*bundle).await?;
        let units: u64 = tasks.iter().map(|task| u64::from(task.count)).sum();
        let fits = |task: &Task| {
            let is_first = task.attempt == 1 && !task.moved && task.count > 0;
            is_first && task.unit as usize + task.count as usize <= manifest.units.len()
        };
        if units > manifest.units.len() as u64 || !tasks.iter().all(fits) {
            return refuse(Invalid, "the results file's plan does not fit its bundle");
        }
        let options = RunOptions {
            filter: options.filter.clone(),
            properties: options.properties.clone(),
            labels: options.labels.clone(),
            thresholds: options.thresholds.clone(),
            known_failures: options.known_failures.clone(),
            ..RunOptions::default()
        };
        let plan = Plan {
            devices: vec![device.name.clone()],
            left_out: Vec::new(),
            units,
            rerun_of: None,
            first_attempt: 1,
            casting: Default::default(),
            web_url: None,
            owner: self.owner.clone(),
        };
        let mut journal =
            insert_run(tx, *job, &self.owner, RunContext { bundle: *bundle, manifest, options, plan }, None).await?;
        let id = journal.id;
        let agenda = skip_impossible(tx, &mut journal, device, tasks.clone()).await?;
        OpenJob::create(tx, *job, &mut journal, None, device, agenda).await?;
        journal.save(tx).await?;
        tx.run(id).await
    }
}
