//! Files, mounts, signals and the machine's identity, on Unix.

use std::fs::{self, File, Metadata, Permissions};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::Path;

use rustix::fs::StatVfsMountFlags;
use tokio::signal::unix::{SignalKind, signal};

use super::Mount;

pub(crate) fn mount_of(path: &Path) -> Mount {
    const TMPFS: u32 = 0x0102_1994;
    const RAMFS: u32 = 0x8584_58f6;
    // The value of Linux's ST_NOEXEC; other systems leave this bit unused.
    const NO_EXEC: u64 = 8;
    let flags = rustix::fs::statvfs(path).map_or(StatVfsMountFlags::empty(), |stat| stat.f_flag);
    Mount {
        read_only: flags.contains(StatVfsMountFlags::RDONLY),
        no_exec: flags.bits() & NO_EXEC != 0,
        volatile: rustix::fs::statfs(path).is_ok_and(|stat| [TMPFS, RAMFS].contains(&(stat.f_type as u32))),
    }
}

pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    fs::set_permissions(folder, Permissions::from_mode(0o700))
}

pub(crate) fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    file.write_all_at(bytes, offset)
}

pub(crate) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    file.read_exact_at(buffer, offset)
}

/// Differs once a file has been written or replaced; unlike its modification time, no program can set it.
pub(crate) fn change_stamp(metadata: &Metadata) -> [i64; 4] {
    [metadata.ino() as i64, metadata.ctime(), metadata.ctime_nsec(), metadata.len() as i64]
}

/// Gives the running program another name.
pub(crate) fn link_to_self(link: &Path) -> io::Result<()> {
    crate::folders::remove(link)?;
    std::os::unix::fs::symlink(std::env::current_exe()?, link)
}

/// Makes a file's new name durable.
pub(crate) fn sync_folder(folder: &Path) -> io::Result<()> {
    File::open(folder)?.sync_all()
}

pub(crate) fn sync_everything() {
    rustix::fs::sync();
}

/// Differs after each boot. With the start time of process 1, a container's restart counts as a boot too.
pub(crate) fn boot_id(file: Option<&Path>) -> String {
    match file {
        Some(file) => fs::read_to_string(file).unwrap_or_default(),
        None => {
            let kernel = fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default();
            format!("{} {}", kernel.trim(), super::strays_unix::stat_of(1).map_or(0, |stat| stat.started))
        }
    }
}

pub fn host_name() -> String {
    rustix::system::uname().nodename().to_string_lossy().into()
}

pub(super) fn kernel_release() -> String {
    rustix::system::uname().release().to_string_lossy().into()
}

/// Waits for Ctrl-C or SIGTERM. It listens from the moment of the call, so that an early signal is not fatal.
pub fn stop_requested() -> impl Future<Output = ()> + use<> {
    let [mut interrupt, mut terminate] =
        [SignalKind::interrupt(), SignalKind::terminate()].map(|kind| signal(kind).expect("signals can be handled"));
    async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    }
}

pub(crate) fn write_executable(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    use std::os::unix::fs::OpenOptionsExt;
    std::io::Write::write_all(&mut std::fs::File::options().write(true).create_new(true).mode(0o755).open(path)?, bytes)
}

/// Takes or gives up the lock that terminals such as picocom, and pyserial, go by.
pub(crate) fn lock_port(port: &serial2::SerialPort, is_locked: bool) -> io::Result<()> {
    use rustix::fs::FlockOperation::{NonBlockingLockExclusive, Unlock};
    Ok(rustix::fs::flock(port, if is_locked { NonBlockingLockExclusive } else { Unlock })?)
}

/// For a build that cannot catch panics. The new start takes the job up from the spool, as after any crash.
pub(crate) fn restart_after_panics() {
    let (Ok(program), report) = (std::env::current_exe(), std::panic::take_hook()) else { return };
    std::panic::set_hook(Box::new(move |panic| {
        report(panic);
        std::thread::sleep(std::time::Duration::from_secs(1));
        let mut again = std::process::Command::new(&program);
        let _the_process_aborts_then =
            std::os::unix::process::CommandExt::exec(again.args(std::env::args_os().skip(1)));
    }));
}
