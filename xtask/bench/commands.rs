//! Tests that are one shell each, beside ctest and beside the least that one at a time can cost.

use std::fs::File;
use std::io::Write;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use relaylab_e2e::Lab;

use super::timing::{medians, time_command, time_run};
use super::{Row, Settings};

const FLOOR: &str = "a bare spawn and one `fdatasync` each";

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let (lab, tests) = (Lab::start(&[], &["bench"]), settings.size(2000));
    let work = format!("{tests} `sh` tests");
    let unit = |n| format!("[[test]]\nname = 'echo-{n}'\ncommand = ['/bin/sh', '-c', 'echo {n}']\n");
    let pack = lab.pack("shells", &(0..tests).map(unit).collect::<String>(), &[]);
    let (ours, floor) = (|| time_run(&lab, &pack, &[], tests), || time_floor(&lab, tests));
    if Command::new("ctest").arg("--version").output().is_err() {
        let [ours, floor] = medians(settings, [&ours, &floor])?;
        let missing = Row::missing_peer(&work, ours, "ctest", "apt-get install cmake");
        return Ok(vec![missing, Row::baseline(&work, ours, FLOOR, floor)]);
    }
    let [ours, floor, ctest] = medians(settings, [&ours, &floor, &|| time_ctest(&lab, tests)])?;
    Ok(vec![Row::peer(&work, ours, "ctest", ctest), Row::baseline(&work, ours, FLOOR, floor)])
}

fn time_ctest(lab: &Lab, tests: u64) -> Result<Duration> {
    let test = |n| format!("add_test(echo-{n} /bin/sh -c \"echo {n}\")\n");
    lab.write("CTestTestfile.cmake", (0..tests).map(test).collect::<String>());
    let mut ctest = lab.command("ctest");
    let (time, report) = time_command(lab, ctest.args(["--quiet", "--output-junit", "junit.xml"]), "junit.xml")?;
    ensure!(report.matches("status=\"run\"").count() as u64 == tests, "ctest did not pass {tests} tests");
    Ok(time)
}

fn time_floor(lab: &Lab, tests: u64) -> Result<Duration> {
    let mut journal = File::create(lab.path("journal"))?;
    let began = Instant::now();
    for n in 0..tests {
        let output = Command::new("/bin/sh").args(["-c", &format!("echo {n}")]).output()?;
        ensure!(output.status.success(), "sh failed");
        journal.write_all(&output.stdout)?;
        journal.sync_data()?;
    }
    Ok(began.elapsed())
}
