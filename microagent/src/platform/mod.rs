//! Everything that the agent needs from the operating system.

mod facts;
mod load;
mod process_unix;
mod strays_unix;
mod unix;

pub(crate) use facts::{ARCH, facts};
pub(crate) use load::LoadMeter;
pub(crate) use process_unix::{Exit, Stream, Supervision, children_usage, supervise};
pub(crate) use strays_unix::{JOB_VARIABLE, Leader, Strays, UNIT_VARIABLE, kill_strays};
pub(crate) use unix::{
    boot_id, change_stamp, link_to_self, make_private, mount_of, read_at, sync_everything, write_at, write_executable,
};
pub use unix::{host_name, stop_requested};
