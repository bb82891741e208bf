//! The manifests of the bundles that blob storage holds.

use std::sync::Arc;

use relaylab_protocol::{Digest, Manifest, ProblemCode};

use super::sql::{Sql, args, from_json, to_json};
use super::writer::Tx;
use super::{Operation, Result, Store, refuse};

pub(crate) struct AddBundle {
    pub digest: Digest,
    /// Absent when the bundle itself stays on an offline device.
    pub size: Option<u64>,
    pub manifest: Arc<Manifest>,
}

impl Operation for AddBundle {
    type Output = ();

    async fn apply(&self, tx: &mut Tx) -> Result<()> {
        let manifest = &self.manifest;
        let names = manifest.units.iter().map(|unit| &unit.name).chain([&manifest.name, &manifest.version]);
        if names.into_iter().any(|name| name.contains('\0') || name.len() > relaylab_protocol::limits::NAME_BYTES) {
            return refuse(ProblemCode::Invalid, "a name in the manifest is longer than 1024 bytes or holds a NUL");
        }
        let json = to_json(manifest);
        // An import only claims to know the manifest, so the real bundle overrules it.
        let statement = "INSERT INTO bundles (digest, size, created, manifest) VALUES ($1, $2, $3, $4) \
                         ON CONFLICT (digest) DO UPDATE SET size = excluded.size, manifest = excluded.manifest \
                         WHERE bundles.size IS NULL AND excluded.size IS NOT NULL";
        let values = args![self.digest.to_string(), self.size.map(|size| size as i64), tx.now, &json];
        tx.execute(statement, values).await?;
        if self.size.is_some() {
            tx.shared.cache.manifests.put(self.digest, manifest.clone(), json.len());
        }
        Ok(())
    }
}

impl Sql {
    pub(super) async fn manifest(&mut self, digest: Digest) -> Result<Arc<Manifest>> {
        if let Some(manifest) = self.shared.cache.manifests.get(&digest) {
            return Ok(manifest);
        }
        let query = "SELECT manifest, size FROM bundles WHERE digest = $1";
        match self.optional::<(String, Option<i64>)>(query, args![digest.to_string()]).await? {
            // The real bundle may yet overrule an import's claim, and on another relay.
            Some((json, None)) => Ok(Arc::new(from_json(&json)?)),
            Some((json, _)) => Ok(self.shared.cache.manifests.put(digest, Arc::new(from_json(&json)?), json.len())),
            None => refuse(ProblemCode::NotFound, format!("the relay has no bundle {digest}")),
        }
    }

    pub(super) async fn has_bundle(&mut self, digest: Digest) -> Result<bool> {
        let query = "SELECT size FROM bundles WHERE digest = $1 AND size IS NOT NULL";
        Ok(self.optional::<(i64,)>(query, args![digest.to_string()]).await?.is_some())
    }
}

impl Store {
    pub async fn manifest(&self, digest: Digest) -> Result<Arc<Manifest>> {
        self.read().await?.manifest(digest).await
    }

    pub async fn has_bundle(&self, digest: Digest) -> Result<bool> {
        self.read().await?.has_bundle(digest).await
    }

    /// The bundle of a job that a browser holds.
    pub async fn bundle_of_browser_job(&self, job: uuid::Uuid) -> Result<Digest> {
        let query = "SELECT r.bundle FROM allocations a JOIN devices d ON d.id = a.device_id JOIN jobs j ON j.id = a.job_id \
                     JOIN runs r ON r.id = j.run_id WHERE a.job_id = $1 AND d.kind = 'browser' LIMIT 1";
        match self.read().await?.optional::<(String,)>(query, args![job.to_string()]).await? {
            Some((bundle,)) => super::sql::parse(&bundle),
            None => refuse(ProblemCode::NotFound, format!("no browser holds job {job}")),
        }
    }

    /// Whether the job that holds `device` is for this bundle.
    pub async fn device_needs_bundle(&self, device: i64, digest: Digest) -> Result<bool> {
        let query = "SELECT r.id FROM allocations a JOIN jobs j ON j.id = a.job_id JOIN runs r ON r.id = j.run_id \
                     WHERE a.device_id = $1 AND r.bundle = $2";
        Ok(self.read().await?.optional::<(i64,)>(query, args![device, digest.to_string()]).await?.is_some())
    }
}
