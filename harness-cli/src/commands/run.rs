//! `harness run` and `harness rerun`.

use std::path::PathBuf;

use relaylab_client::Client;
use relaylab_pack::{Bundle, FilterArguments, Pack, nearest};
use relaylab_protocol::{Action, Digest, Manifest, RunOptions, Selector, Spread, TestFilter};

use super::catalog;
use super::pack::{bundle_with, is_scenario};
use super::start::{Starting, exit_code};
use crate::browser::LocalBrowser;
use crate::failure::Failure;
use crate::follow::RunChoice;
use crate::lab::{Lab, Needs};
use crate::progress::Detail;
use crate::terminal::{self, WARNING};

/// Which devices a run covers.
#[derive(clap::Args)]
pub struct Placement {
    /// The devices: a name, a tag, or an expression such as 'tv & mem_mb >= 512 & !beta'. Repeat it to add more
    #[arg(short, long = "device", value_name = "SELECTOR")]
    devices: Vec<Selector>,
    /// Leave out, and list, devices that are offline or quarantined
    #[arg(long)]
    online: bool,
    /// Hand the units out to the devices as they become free
    #[arg(long)]
    shard: bool,
}

impl Placement {
    /// The relay sees the values as one selector, in which a wrong one would hide beside one that matches.
    pub async fn check(&self, client: &Client) -> Result<(), Failure> {
        if self.devices.len() < 2 {
            return Ok(());
        }
        let known = client.devices().await?;
        let profiles: Vec<_> = known.iter().map(|device| &device.profile).collect();
        for selector in &self.devices {
            selector.check_numbers(&profiles).map_err(Failure::Usage)?;
            if !profiles.iter().any(|profile| selector.matches(profile)) {
                let words = profiles.iter().flat_map(|profile| profile.tags.iter().chain([&profile.name]));
                let hint = nearest(&selector.to_string(), words.map(String::as_str))
                    .map_or("`harness devices` lists them".into(), |meant| format!("did you mean `{meant}`?"));
                return Err(Failure::Usage(format!("no device matches `{selector}`; {hint}")));
            }
        }
        Ok(())
    }

    /// `otherwise` is the spread without `--shard`.
    pub fn options(&self, otherwise: Spread) -> Result<RunOptions, Failure> {
        let alternatives = self.devices.iter().map(Selector::to_string).collect::<Vec<_>>().join(" | ");
        let selector = (!self.devices.is_empty()).then(|| alternatives.parse()).transpose().map_err(Failure::usage)?;
        let spread = if self.shard { Spread::Shard } else { otherwise };
        Ok(RunOptions { selector, online: self.online, spread, ..RunOptions::default() })
    }
}

#[derive(clap::Args)]
pub struct RunPack {
    /// A pack's folder, an installed pack as NAME@VERSION, a file that `harness bundle` made, or a scenario
    pack: PathBuf,
    /// For a scenario by itself: a URL or an HTML file, in place of the app that it names
    #[arg(long)]
    app: Option<String>,
    /// The devices that may fill a role, in place of the pack's selector
    #[arg(long = "role", value_name = "ROLE=SELECTOR", value_parser = relaylab_pack::key_value)]
    roles: Vec<(String, String)>,
    #[command(flatten)]
    placement: Placement,
    /// Run on the first matching device that is free, not on every one
    #[arg(long, conflicts_with = "shard")]
    any: bool,
    /// Run in a headless Chromium that this command starts
    #[arg(long, conflicts_with = "devices")]
    browser: bool,
    #[command(flatten)]
    filter: FilterArguments,
    #[command(flatten)]
    starting: Starting,
}

impl RunPack {
    pub async fn run(self, lab: &mut Lab) -> Result<u8, Failure> {
        if self.app.is_some() && !is_scenario(&self.pack) {
            return Err(Failure::usage("--app is for a scenario by itself; a pack can take its app from a property"));
        }
        let is_manifest = self.pack.extension().is_some_and(|extension| extension == "toml");
        let folder = (is_manifest || is_scenario(&self.pack)).then(|| self.pack.with_file_name("."));
        self.starting.prepare_reports([folder.as_deref().unwrap_or(&self.pack)])?;
        match self.pack.to_str().filter(|name| name.contains('@') && !self.pack.exists()) {
            Some(reference) => {
                let client = lab.connect(Needs::Relay).await?;
                let digest = catalog::installed(&client, reference).await?.bundle;
                self.start(lab, &client.manifest(digest).await?, digest, None).await
            }
            None => {
                let bundle = self.bundle()?;
                self.start(lab, &bundle.manifest, bundle.digest, Some(&bundle)).await
            }
        }
    }

    fn bundle(&self) -> Result<Bundle, Failure> {
        let properties = &self.starting.properties.properties;
        if !is_scenario(&self.pack) {
            return bundle_with(&self.pack, properties);
        }
        let properties = properties.iter().cloned().collect();
        let pack = Pack::of_scenario(&self.pack, self.app.as_deref(), &properties, self.starting.secret_names());
        pack.map_err(Failure::usage)?.bundle().map_err(Failure::usage)
    }

    /// `bundle` is given unless the relay is known to have it.
    async fn start(
        &self,
        lab: &mut Lab,
        manifest: &Manifest,
        digest: Digest,
        bundle: Option<&Bundle>,
    ) -> Result<u8, Failure> {
        let spread = if self.any { Spread::Any } else { Spread::Every };
        let filter = self.filter.checked(&manifest.units).map_err(Failure::Usage)?;
        let roles =
            self.roles.iter().map(|(role, selector)| Ok((role.clone(), selector.parse().map_err(Failure::usage)?)));
        let options =
            RunOptions { filter, roles: roles.collect::<Result<_, Failure>>()?, ..self.placement.options(spread)? };
        check_tags(&options.filter, manifest)?;
        let request = self.starting.request(manifest, digest, options)?;
        // The embedded lab starts what the pack needs, and only a browser can execute a page.
        let has_pages = manifest.units.iter().any(|unit| matches!(unit.action, Action::Page(_)));
        lab.connect(Needs::Relay).await?;
        let client = lab.connect_for_run(manifest, self.browser || (has_pages && lab.is_embedded())).await?;
        self.placement.check(&client).await?;
        self.starting.start(lab, &client, request, bundle, Detail::Results).await.map(exit_code)
    }
}

/// With only unknown tags the run is empty. Beside a known one, a mistyped tag would let it pass.
fn check_tags(filter: &TestFilter, manifest: &Manifest) -> Result<(), Failure> {
    let known = || manifest.units.iter().flat_map(|unit| &unit.tags).map(String::as_str);
    for tag in filter.tags.iter().filter(|tag| known().all(|known| known != *tag)) {
        let hint = nearest(tag, known()).map_or(String::new(), |meant| format!("; did you mean `{meant}`?"));
        if known().any(|known| filter.tags.iter().any(|tag| tag == known)) {
            return Err(Failure::Usage(format!("no unit has the tag `{tag}`{hint}")));
        }
        terminal::note(&format!("{WARNING}No unit has the tag `{tag}`{hint}{WARNING:#}"));
    }
    Ok(())
}

#[derive(clap::Args)]
pub struct Rerun {
    /// A run's number, or `last`
    #[arg(default_value = "last")]
    run: RunChoice,
    #[command(flatten)]
    starting: Starting,
}

impl Rerun {
    pub async fn run(self, lab: &mut Lab) -> Result<u8, Failure> {
        self.starting.prepare_reports([])?;
        let client = lab.connect(Needs::Relay).await?;
        let earlier = self.run.find(&client).await?;
        let manifest = client.manifest(earlier.bundle).await?;
        if manifest.pack_type == relaylab_protocol::PackType::Ota && !self.starting.properties.properties.is_empty() {
            return Err(Failure::usage("a rerun offers the same files, so it takes no --set; start a new run"));
        }
        lab.connect_for_run(&manifest, earlier.devices.iter().any(|name| LocalBrowser::may_be_named(name))).await?;
        let mut request = self.starting.request(&manifest, earlier.bundle, earlier.options)?;
        request.rerun_of = Some(earlier.id);
        self.starting.start(lab, &client, request, None, Detail::Results).await.map(exit_code)
    }
}
