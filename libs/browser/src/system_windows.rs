//! On Windows, Chromium's DevTools pipes cannot be set up without unsafe code, so no browser is started.

use std::io;
use std::path::Path;
use std::process::{Child, Command};

pub(crate) fn command_with_pipes(_: &Path) -> io::Result<Command> {
    Err(io::Error::other("a local browser cannot be started on Windows; use WSL, or join the browser to a relay"))
}

pub(crate) fn kill_with_children(child: &mut Child) -> io::Result<()> {
    child.kill()
}

pub(crate) fn is_program(path: &Path) -> bool {
    path.is_file()
}
