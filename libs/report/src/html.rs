//! The HTML report.

use std::io::{self, Write};

use crate::Report;

pub fn write_html(_report: &Report, _out: &mut dyn Write) -> io::Result<()> {
    Err(io::Error::other("the HTML report is not built yet"))
}
