//! Backs a lab up, restores it, or moves it to PostgreSQL. All three copy one whole lab into an empty one.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use futures_util::{StreamExt, TryStreamExt};
use relaylab_protocol::Digest;

use crate::blobs::{Blobs, Shelf};
use crate::config::DATABASE_FILE;
use crate::store::{AdoptKey, Store, TableCopy};
use crate::{Database, Policy, StartError, Storage, StoreError, private_file, tls, vault};

/// What the data folder has besides the database and blobs. Keys come first.
const FILES: [&str; 4] = [vault::KEY_FILE, tls::KEY_FILE, "admin-token", "enroll-token"];
const KEYS: usize = 2;
/// Written last, so that a backup which was cut short is never taken for a whole one.
const RECEIPT: &str = "backup.json";
/// Left in a data folder whose lab is on PostgreSQL.
const MOVED: &str = "moved-to-postgresql";
const BLOBS_AT_ONCE: usize = 8;

#[derive(Debug, thiserror::Error)]
pub enum CopyError {
    #[error("there is no lab at {0}; check --data-dir and --database-url")]
    NoLab(String),
    #[error("{0} is not empty; name a new folder for each backup")]
    Occupied(PathBuf),
    #[error("{0} is not a whole backup, as it has no {RECEIPT}; name a folder that `relay backup` finished")]
    NoBackup(PathBuf),
    #[error("{0} has changed since the backup was taken; restore from another copy")]
    Damaged(PathBuf),
    #[error("{0} lacks the lab's keys; give --data-dir the data folder of one of its relays")]
    NoKeys(PathBuf),
    #[error("the relay at {0} is using this lab, and what it stores from now on would be left behind; stop it first")]
    InUse(String),
    #[error("--database-url must name the PostgreSQL database to move the lab to")]
    NotPostgres,
    #[error("{0} is another lab's key; use an empty data folder")]
    ForeignKey(PathBuf),
    #[error(
        "cannot copy {shelf}/{digest}: {source}; check --blobs and the AWS_ variables, or try again if retention has just deleted it"
    )]
    Blob { shelf: &'static str, digest: Digest, source: io::Error },
    #[error("{shelf}/{digest} is damaged: its content does not match its SHA-256; take that file from another backup")]
    DamagedBlob { shelf: &'static str, digest: Digest },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Open(#[from] StartError),
}

/// What a lab had.
#[derive(Debug, serde::Serialize)]
pub struct Copied {
    pub devices: u64,
    pub runs: u64,
    pub results: u64,
    pub files: usize,
}

/// Makes `folder` a data folder that has the lab as it is now. Relays may go on serving.
pub async fn back_up(lab: &Storage, folder: &Path) -> Result<Copied, CopyError> {
    if std::fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(CopyError::Occupied(folder.into()));
    }
    let (store, backup) = (open_existing(lab).await?, Storage::in_folder(folder.into()));
    if store.is_clustered() && ![vault::KEY_FILE, MOVED].iter().any(|name| lab.data_dir.join(name).exists()) {
        return Err(CopyError::NoKeys(lab.data_dir.clone()));
    }
    let copied = copy(lab, &store, &backup, true).await?;
    let files = FILES.into_iter().chain([DATABASE_FILE]).filter(|name| folder.join(name).exists());
    let digests =
        files.map(|name| Ok((name, digest_of(&folder.join(name))?))).collect::<Result<BTreeMap<_, _>, StartError>>()?;
    let version = env!("CARGO_PKG_VERSION");
    let receipt =
        serde_json::json!({"taken": jiff::Timestamp::now(), "version": version, "has": copied, "sha256": digests});
    let file = folder.join(RECEIPT);
    private_file::write(&file, format!("{receipt:#}\n").as_bytes()).map_err(StartError::file(&file))?;
    Ok(copied)
}

pub async fn restore(folder: &Path, lab: &Storage) -> Result<Copied, CopyError> {
    #[derive(serde::Deserialize)]
    struct Receipt {
        sha256: BTreeMap<String, Digest>,
    }

    let receipt = std::fs::read(folder.join(RECEIPT)).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let Receipt { sha256 } = receipt.ok_or_else(|| CopyError::NoBackup(folder.into()))?;
    for (name, digest) in sha256 {
        if digest_of(&folder.join(&name))? != digest {
            return Err(CopyError::Damaged(folder.join(name)));
        }
    }
    // Opening a database migrates it, and the backup must stay as it is.
    let copy_database = || {
        private_file::create_folder(&lab.data_dir)?;
        let scratch = tempfile::tempdir_in(&lab.data_dir)?;
        let mut file = File::create(scratch.path().join(DATABASE_FILE))?;
        io::copy(&mut File::open(folder.join(DATABASE_FILE))?, &mut file).map(|_| scratch)
    };
    let scratch = copy_database().map_err(StartError::file(&lab.data_dir))?;
    let database = Some(Database::SqliteFile(scratch.path().join(DATABASE_FILE)));
    let backup = Storage { database, ..Storage::in_folder(folder.into()) };
    copy(&backup, &open_existing(&backup).await?, lab, false).await
}

fn digest_of(path: &Path) -> Result<Digest, StartError> {
    let digest = File::open(path).and_then(|file| Digest::of_stream(io::BufReader::with_capacity(1 << 20, file)));
    digest.map_err(StartError::file(path))
}

/// Keeps a forgotten `--database-url` from bringing a lab's past back, or serving an empty one.
pub(crate) fn check_not_moved(lab: &Storage) -> Result<(), StartError> {
    let mark = lab.data_dir.join(MOVED);
    if lab.database.is_none() && mark.exists() { Err(StartError::Moved(mark)) } else { Ok(()) }
}

/// Keeps a mistyped `--database-url`, or a forgotten `relay migrate`, from serving an empty lab in place of the real one.
pub(crate) async fn check_not_left_behind(lab: &Storage, store: &Store) -> Result<(), StartError> {
    // In this order, as a relay that shares the folder names a new lab before it marks the folder.
    let trace = [MOVED, DATABASE_FILE].into_iter().map(|name| lab.data_dir.join(name)).find(|file| file.exists());
    match trace {
        Some(_) if !store.is_clustered() || store.lab_name().await?.is_some() => Ok(()),
        Some(mark) if mark.ends_with(MOVED) => Err(StartError::InAnotherDatabase(mark)),
        Some(database) => Err(StartError::NotMoved(database)),
        None => Ok(()),
    }
}

/// For the data folder of a relay on PostgreSQL. One that also has a SQLite lab can still serve that.
pub(crate) fn mark_as_on_postgres(lab: &Storage) -> Result<(), StartError> {
    let is_settled = [MOVED, DATABASE_FILE].iter().any(|name| lab.data_dir.join(name).exists());
    if is_settled { Ok(()) } else { mark_as_moved(lab) }
}

fn mark_as_moved(lab: &Storage) -> Result<(), StartError> {
    let mark = lab.data_dir.join(MOVED);
    private_file::write(&mark, b"").map_err(StartError::file(&mark))
}

/// Moves the lab that SQLite has in the data folder to the database, and blob storage, that `lab` names.
pub async fn migrate(lab: &Storage, blobs_from: Option<crate::BlobStorage>) -> Result<Copied, CopyError> {
    if lab.database().sqlite_file()?.is_some() {
        return Err(CopyError::NotPostgres);
    }
    let old = Storage { blobs: blobs_from, ..Storage::in_folder(lab.data_dir.clone()) };
    let store = open_existing(&old).await?;
    if let Some(relay) = store.living_relays().await?.pop() {
        return Err(CopyError::InUse(relay));
    }
    let copied = copy(&old, &store, lab, false).await?;
    mark_as_moved(lab)?;
    Ok(copied)
}

async fn open_existing(lab: &Storage) -> Result<Store, CopyError> {
    check_not_moved(lab)?;
    if let Some(file) = lab.database().sqlite_file()?.filter(|file| !file.exists()) {
        return Err(CopyError::NoLab(file.display().to_string()));
    }
    let store = Store::open(&lab.database(), Policy::default()).await?;
    if store.is_clustered() && store.lab_name().await?.is_none() && store.tokens().await?.is_empty() {
        return Err(CopyError::NoLab("that database".into()));
    }
    Ok(store)
}

async fn copy(from: &Storage, source: &Store, to: &Storage, is_backup: bool) -> Result<Copied, CopyError> {
    let (name, old_blobs) = (source.lab_name().await?, Blobs::open(&from.blobs())?);
    if let Some(name) = &name {
        old_blobs.check_mark(name).await?;
    }
    private_file::create_folder(&to.data_dir).map_err(StartError::file(&to.data_dir))?;
    let (target, new_blobs) = (Store::open(&to.database(), Policy::default()).await?, Blobs::open(&to.blobs())?);
    let mut tables = TableCopy::make(source, &target).await?;
    copy_files(&from.data_dir, &to.data_dir)?;
    let blobs = tables.blobs.iter().map(async |&(shelf, digest)| {
        match copy_blob(&old_blobs, &new_blobs, shelf, digest).await {
            Ok(true) => Ok(()),
            Ok(false) => Err(CopyError::DamagedBlob { shelf: shelf.as_str(), digest }),
            Err(source) => Err(CopyError::Blob { shelf: shelf.as_str(), digest, source }),
        }
    });
    futures_util::stream::iter(blobs).buffer_unordered(BLOBS_AT_ONCE).try_collect::<()>().await?;
    if let Some(name) = &name {
        new_blobs.mark(name).await.map_err(StartError::Blobs)?;
    }
    if is_backup {
        tables.mark_as_backup().await?;
    }
    let [devices, runs, results] = ["devices", "runs", "results"].map(|table| tables.rows[table]);
    let copied = Copied { devices, runs, results, files: tables.blobs.len() };
    tables.commit().await?;
    if target.is_clustered() || to.blobs.is_some() {
        new_blobs.match_with(&target).await?;
    }
    if target.is_clustered() {
        let key_file = to.data_dir.join(vault::KEY_FILE);
        let fingerprint = vault::Vault::new(key_file.clone()).fingerprint().map_err(StartError::file(&key_file))?;
        target.write(AdoptKey { fingerprint, replaces: true }).await?;
        mark_as_on_postgres(to)?;
    }
    Ok(copied)
}

fn copy_files(from: &Path, to: &Path) -> Result<(), CopyError> {
    for (index, name) in FILES.iter().enumerate().filter(|(_, name)| from.join(name).exists()) {
        let (old, new) = (from.join(name), to.join(name));
        let contents = std::fs::read(&old).map_err(StartError::file(&old))?;
        match std::fs::read(&new) {
            Ok(present) if present == contents => {}
            Ok(_) if index < KEYS => return Err(CopyError::ForeignKey(new)),
            _ => private_file::write(&new, &contents).map_err(StartError::file(&new))?,
        }
    }
    Ok(())
}

/// Answers whether it is undamaged, which shows as its name is its SHA-256.
async fn copy_blob(from: &Blobs, to: &Blobs, shelf: Shelf, digest: Digest) -> io::Result<bool> {
    let (size, mut chunks) = from.read(shelf, digest, None).await?;
    if to.size(shelf, digest).await.is_ok_and(|present| present == size) {
        return Ok(true);
    }
    let mut upload = to.upload(shelf, digest);
    while let Some(chunk) = chunks.try_next().await? {
        upload.write(chunk).await?;
    }
    upload.finish().await
}
