//! `harness pack`: the packs that a lab has installed.

use std::path::PathBuf;

use relaylab_client::Client;
use relaylab_protocol::{Installation, InstalledPack};

use super::pack::bundle_of;
use super::start::upload;
use crate::failure::Failure;
use crate::lab::{Lab, Needs};
use crate::terminal::{self, Cell, one_line};

#[derive(clap::Subcommand)]
pub enum PackCommand {
    /// Install a pack, so that `harness run NAME@VERSION` and the dashboard can start it
    Push {
        /// A pack's folder, or a file that `harness bundle` made
        #[arg(default_value = ".")]
        pack: PathBuf,
        /// Take the place of other content under the same version
        #[arg(long)]
        replace: bool,
    },
    /// List installed packs
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Take a pack off the list; its runs stay
    Remove {
        #[arg(value_name = "NAME@VERSION")]
        pack: String,
    },
}

impl PackCommand {
    pub async fn run(self, lab: &mut Lab) -> Result<(), Failure> {
        match self {
            Self::Push { pack, replace } => {
                let bundle = bundle_of(&pack)?;
                let client = lab.connect(Needs::Relay).await?;
                upload(&client, &bundle).await?;
                client.install_pack(&Installation { bundle: bundle.digest, replace }).await?;
                let reference = one_line(&format!("{}@{}", bundle.manifest.name, bundle.manifest.version));
                let reference = shlex::try_quote(&reference).unwrap_or_default();
                terminal::say(&format!("Installed. Run it with: {} run {reference}", lab.command()));
            }
            Self::List { json } => match &lab.connect(Needs::Relay).await?.packs().await?[..] {
                packs if json => terminal::print_json(&packs),
                [] => terminal::say("No packs are installed. `harness pack push FOLDER` installs one."),
                packs => terminal::table(["PACK", "UNITS", "INSTALLED", "BY"], packs.iter().map(row)),
            },
            Self::Remove { pack } => {
                let client = lab.connect(Needs::Relay).await?;
                let InstalledPack { name, version, .. } = installed(&client, &pack).await?;
                client.remove_pack(&name, &version).await?;
                terminal::say(&format!("{name}@{} is removed.", one_line(&version)));
            }
        }
        Ok(())
    }
}

fn row(pack: &InstalledPack) -> [Cell; 4] {
    let reference = format!("{}@{}", pack.name, pack.version);
    [reference, pack.units.to_string(), terminal::local_time(pack.pushed), pack.pushed_by.clone()].map(Cell::plain)
}

/// Finds `NAME@VERSION`, where `latest` is the version that was installed last.
pub async fn installed(client: &Client, reference: &str) -> Result<InstalledPack, Failure> {
    let (name, version) = reference.split_once('@').ok_or_else(|| Failure::usage("name the pack as NAME@VERSION"))?;
    let mut packs = client.packs().await?;
    packs.retain(|pack| pack.name == name);
    let found = packs.iter().find(|pack| pack.version == version).or(packs.first().filter(|_| version == "latest"));
    found.cloned().ok_or_else(|| {
        let versions: Vec<_> = packs.iter().map(|pack| pack.version.as_str()).collect();
        let hint = if packs.is_empty() {
            "`harness pack list` shows what is".into()
        } else {
            format!("the lab has {}", versions.join(", "))
        };
        Failure::Usage(format!("{reference} is neither a folder nor an installed pack; {hint}"))
    })
}
