//! What starting and ending a browser takes on Unix.

use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, geteuid, kill_process_group};

/// Chromium wants its pipes as descriptors 3 and 4, which a shell can arrange without unsafe code.
const WITH_PIPES: &str = r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >&2"#;

/// Starts the browser in a process group of its own, with standard input and output as its DevTools pipes.
pub(crate) fn command_with_pipes(program: &Path) -> io::Result<Command> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WITH_PIPES]).arg(program).process_group(0);
    // Chromium's sandbox refuses to work for root.
    command.args(geteuid().is_root().then_some("--no-sandbox"));
    Ok(command)
}

pub(crate) fn kill_with_children(child: &mut Child) -> io::Result<()> {
    Ok(kill_process_group(Pid::from_child(child), Signal::KILL)?)
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}
