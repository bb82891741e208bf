//! Files, signals and the machine's identity, on Windows.

use std::fs::{self, File, Metadata};
use std::io::{self, Write};
use std::os::windows::fs::{FileExt, MetadataExt};
use std::path::Path;

use super::Mount;

pub(crate) fn mount_of(_: &Path) -> Mount {
    Mount::default()
}

/// A folder takes its rights from its parent, and those of a user's profile are private.
pub(crate) fn make_private(_: &Path) -> io::Result<()> {
    Ok(())
}

pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    transfer(bytes.len(), |done| file.seek_write(&bytes[done..], offset + done as u64))
}

pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    transfer(buffer.len(), |done| file.seek_read(&mut buffer[done..], offset + done as u64))
}

fn transfer(length: usize, mut step: impl FnMut(usize) -> io::Result<usize>) -> io::Result<()> {
    let mut done = 0;
    while done < length {
        done += Some(step(done)?).filter(|moved| *moved > 0).ok_or(io::ErrorKind::UnexpectedEof)?;
    }
    Ok(())
}

/// Differs once a file has been written or replaced.
pub(crate) fn change_stamp(metadata: &Metadata) -> [i64; 4] {
    [0, metadata.creation_time() as i64, metadata.last_write_time() as i64, metadata.len() as i64]
}

/// Gives the running program another name. A symbolic link would need special rights.
pub(crate) fn link_to_self(link: &Path) -> io::Result<()> {
    let link = link.with_extension("exe");
    if link.exists() { Ok(()) } else { fs::copy(std::env::current_exe()?, link).map(drop) }
}

/// NTFS journals names, and a folder cannot be opened as a file.
pub(crate) fn sync_folder(_: &Path) -> io::Result<()> {
    Ok(())
}

/// Windows has no such call; its shutdown writes everything out.
pub(crate) fn sync_everything() {}

/// Without a file, reboots are not noticed, so a unit that reboots fails.
pub(crate) fn boot_id(file: Option<&Path>) -> String {
    file.and_then(|file| fs::read_to_string(file).ok()).unwrap_or_default()
}

pub fn host_name() -> String {
    std::env::var("COMPUTERNAME").unwrap_or_else(|_| "windows".into())
}

pub(super) fn kernel_release() -> String {
    "unknown".into()
}

/// Waits for Ctrl-C. It listens from the moment of the call, so that an early one is not fatal.
pub fn stop_requested() -> impl Future<Output = ()> + use<> {
    let mut interrupt = tokio::signal::windows::ctrl_c().expect("Ctrl-C can be handled");
    async move { _ = interrupt.recv().await }
}

pub(crate) fn write_executable(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::create_new(path)?.write_all(bytes)
}

/// Windows opens a port for one program at a time.
pub(crate) fn lock_port(_: &serial2::SerialPort, _: bool) -> io::Result<()> {
    Ok(())
}

/// Builds for Windows catch their panics.
pub(crate) fn restart_after_panics() {}
