//! Installed packs.

use relaylab_protocol::ProblemCode::{BundleMissing, Conflict, NotFound};
use relaylab_protocol::{Installation, InstalledPack};

use super::sql::{args, parse, timestamp};
use super::writer::Tx;
use super::{Operation, Result, Store, refuse};

impl Store {
    /// By name, and the latest of each first.
    pub async fn packs(&self) -> Result<Vec<InstalledPack>> {
        let query = "SELECT name, version, bundle, units, pushed_by, pushed FROM packs ORDER BY name, pushed DESC";
        let rows: Vec<(String, String, String, i64, String, i64)> = self.read().await?.all(query, args![]).await?;
        let pack = |(name, version, bundle, units, pushed_by, pushed): (_, _, String, i64, _, _)| {
            let (bundle, units, pushed) = (parse(&bundle)?, units as u64, timestamp(pushed));
            Ok(InstalledPack { name, version, bundle, units, pushed_by, pushed })
        };
        rows.into_iter().map(pack).collect()
    }
}

pub(crate) struct InstallPack {
    pub installation: Installation,
    pub by: String,
}

impl Operation for InstallPack {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Installation { bundle, replace } = self.installation;
        if !tx.has_bundle(bundle).await? {
            return refuse(BundleMissing, format!("the relay does not have the bundle {bundle}; upload it first"));
        }
        let manifest = tx.manifest(bundle).await?;
        let (name, version) = (&manifest.name, &manifest.version);
        let query = "SELECT bundle FROM packs WHERE name = $1 AND version = $2";
        match tx.optional::<(String,)>(query, args![name, version]).await? {
            Some((installed,)) if installed == bundle.to_string() => return Ok(()),
            Some(_) if !replace => {
                let remedy = "raise the version in pack.toml, or pass --replace";
                return refuse(Conflict, format!("{name}@{version} is installed with other content; {remedy}"));
            }
            _ => {}
        }
        let statement = "INSERT INTO packs (name, version, bundle, units, pushed, pushed_by) \
                         VALUES ($1, $2, $3, $4, $5, $6) ON CONFLICT (name, version) \
                         DO UPDATE SET bundle = $3, units = $4, pushed = $5, pushed_by = $6";
        let values = args![name, version, bundle.to_string(), manifest.units.len() as i64, tx.now, &self.by];
        tx.execute(statement, values).await.map(drop)
    }
}

pub(crate) struct RemovePack {
    pub name: String,
    pub version: String,
}

impl Operation for RemovePack {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let Self { name, version } = self;
        match tx.execute("DELETE FROM packs WHERE name = $1 AND version = $2", args![name, version]).await? {
            0 => refuse(NotFound, format!("{name}@{version} is not installed; `harness pack list` shows what is")),
            _ => Ok(()),
        }
    }
}
