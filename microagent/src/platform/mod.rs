//! Everything that the agent needs from the operating system.

mod facts;
mod load;
mod process;
#[cfg_attr(unix, path = "process_unix.rs")]
#[cfg_attr(windows, path = "process_windows.rs")]
mod running;
#[cfg(unix)]
mod strays_unix;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub(crate) use facts::{ARCH, facts};
pub(crate) use load::LoadMeter;
pub(crate) use process::{Exit, JOB_VARIABLE, Strays, Stream, Supervision, UNIT_VARIABLE, supervise};
use running::signal_name;
#[cfg(windows)]
pub(crate) use running::{Leader, kill_strays};
pub(crate) use running::{children_usage, supervise_fed};
#[cfg(unix)]
pub(crate) use strays_unix::{Leader, kill_strays};
pub(crate) use system::{
    boot_id, change_stamp, link_to_self, lock_port, make_private, mount_of, read_at, restart_after_panics,
    sync_everything, sync_folder, write_at, write_executable,
};
pub use system::{host_name, stop_requested};

#[derive(Default)]
pub(crate) struct Mount {
    pub read_only: bool,
    pub no_exec: bool,
    pub volatile: bool,
}
