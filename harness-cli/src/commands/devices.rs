//! `harness devices`.

use relaylab_client::Client;
use relaylab_protocol::{Approval, Device, DeviceChange, DeviceState, Millis, Selector};

use crate::failure::Failure;
use crate::lab::Needs;
use crate::terminal::{self, Cell, FAINT, GOOD, STRONG, WARNING, one_line};

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Devices {
    #[command(flatten)]
    list: List,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Args)]
struct List {
    /// Only the devices that this selector matches
    #[arg(short, long = "device", value_name = "SELECTOR")]
    selector: Option<Selector>,
    /// Print JSON, with every fact
    #[arg(long)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List devices (the default)
    List(List),
    /// Give a device's hawkBit or Mender client a credential, for OTA packs
    Add(super::update_client::AddUpdateClient),
    /// Let the TV or other browser that shows this pairing code join
    Approve {
        code: String,
        /// The device's name in the lab
        #[arg(long)]
        name: String,
        /// A word that selectors can match
        #[arg(long = "tag", value_name = "TAG")]
        tags: Vec<String>,
    },
    /// Add tags to a device
    Tag {
        name: String,
        #[arg(required = true)]
        tags: Vec<String>,
    },
    /// Take tags off a device
    Untag {
        name: String,
        #[arg(required = true)]
        tags: Vec<String>,
    },
    /// Let a device receive secret properties
    Trust { name: String },
    /// Stop a device receiving secret properties
    Untrust { name: String },
    /// Keep a device for your own runs, for a time
    Reserve {
        name: String,
        /// How long until the reservation runs out
        #[arg(long = "for", value_name = "TIME", default_value = "1h")]
        duration: Millis,
    },
    /// End a reservation early
    Release { name: String },
    /// Give a device no more work until it is restored
    Quarantine { name: String },
    /// Put a quarantined device back to work, and clear its warning
    Restore { name: String },
    /// Remove a device and revoke its token; its results stay
    Remove { name: String },
}

impl Devices {
    pub fn needs(&self) -> Needs {
        // An update client is configured once, and the embedded lab's address lasts for one command.
        if matches!(self.action, Some(Action::Add(_))) { Needs::RealRelay } else { Needs::Agent }
    }

    pub async fn run(self, client: &Client) -> Result<(), Failure> {
        let unchanged = DeviceChange::default();
        let change = async |name: &str, change: DeviceChange| client.change_device(name, &change).await;
        let (name, changed, outcome) = match &self.action {
            None => return self.list.print(client).await,
            Some(Action::List(list)) => return list.print(client).await,
            Some(Action::Add(add)) => return add.run(client).await,
            Some(Action::Approve { code, name, tags }) => {
                let approval = Approval { name: name.clone(), tags: tags.clone() };
                (name, client.approve_pairing(code, &approval).await, "has joined".into())
            }
            Some(Action::Tag { name, tags }) => {
                (name, change(name, DeviceChange { add_tags: tags.clone(), ..unchanged }).await, "is tagged".into())
            }
            Some(Action::Untag { name, tags }) => (
                name,
                change(name, DeviceChange { remove_tags: tags.clone(), ..unchanged }).await,
                "is untagged".into(),
            ),
            Some(Action::Trust { name }) => (
                name,
                change(name, DeviceChange { trusted: Some(true), ..unchanged }).await,
                "is trusted with secrets".into(),
            ),
            Some(Action::Untrust { name }) => (
                name,
                change(name, DeviceChange { trusted: Some(false), ..unchanged }).await,
                "is no longer trusted".into(),
            ),
            Some(Action::Quarantine { name }) => (
                name,
                change(name, DeviceChange { quarantined: Some(true), ..unchanged }).await,
                "is quarantined".into(),
            ),
            Some(Action::Restore { name }) => {
                (name, change(name, DeviceChange { quarantined: Some(false), ..unchanged }).await, "is restored".into())
            }
            Some(Action::Reserve { name, duration }) => {
                (name, client.reserve_device(name, *duration).await, format!("is yours for {duration}"))
            }
            Some(Action::Release { name }) => (name, client.release_device(name).await, "is released".into()),
            Some(Action::Remove { name }) => (name, client.remove_device(name).await, "is removed".into()),
        };
        changed?;
        terminal::say(&format!("{name} {outcome}."));
        Ok(())
    }
}

impl List {
    async fn print(&self, client: &Client) -> Result<(), Failure> {
        let mut devices = client.devices().await?;
        let is_empty = devices.is_empty();
        let profiles: Vec<_> = devices.iter().map(|device| &device.profile).collect();
        self.selector.iter().try_for_each(|selector| selector.check_numbers(&profiles)).map_err(Failure::Usage)?;
        devices.retain(|device| self.selector.as_ref().is_none_or(|selector| selector.matches(&device.profile)));
        if self.json {
            terminal::print_json(&devices);
        } else if is_empty {
            let url = client.identity().await?.public_url;
            terminal::say("No devices yet. On a device, with the enrolment token in RELAYLAB_ENROLL_TOKEN, run:");
            terminal::say(&format!("  microagent --relay {url} --name NAME --state-dir DIR"));
            terminal::say("Or get a line that also installs the agent: harness join --linux");
        } else {
            terminal::table(["NAME", "STATE", "SYSTEM", "TAGS", "NOTES"], devices.iter().map(row));
            for (device, warning) in devices.iter().filter_map(|device| Some((device, device.warning.as_ref()?))) {
                terminal::say(&format!("{WARNING}{}: {}{WARNING:#}", device.profile.name, one_line(warning)));
            }
        }
        Ok(())
    }
}

fn row(device: &Device) -> [Cell; 5] {
    let style = match device.state {
        DeviceState::Idle => GOOD,
        DeviceState::Busy | DeviceState::Reserved => STRONG,
        DeviceState::Offline | DeviceState::Asleep => FAINT,
        DeviceState::Quarantined | DeviceState::NeedsRelaunch => WARNING,
    };
    let system =
        [("os", ""), ("arch", ""), ("cpus", " CPUs"), ("mem_mb", " MiB")].into_iter().filter_map(|(fact, unit)| {
            let value = device.profile.facts.get(fact)?;
            Some(value.as_str().map_or_else(|| format!("{value}{unit}"), String::from))
        });
    let last_seen = device.last_seen.filter(|_| device.state == DeviceState::Offline);
    let notes = [
        device.reason.clone().filter(|reason| reason != device.state.as_str()),
        last_seen.map(|time| format!("last seen {}", terminal::local_time(time))),
        device.trusted.then(|| "trusted".into()),
    ];
    [
        Cell::plain(&device.profile.name),
        Cell::styled(style, device.state),
        Cell::plain(system.collect::<Vec<_>>().join(", ")),
        Cell::plain(Vec::from_iter(device.profile.tags.iter().cloned()).join(" ")),
        Cell::plain(notes.into_iter().flatten().collect::<Vec<_>>().join(", ")),
    ]
}
