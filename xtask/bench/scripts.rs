//! Script tests, beside Robot Framework calling a remote server that is already running.

use anyhow::{Result, ensure};
use relaylab_e2e::{Lab, Process, until};

use super::timing::{medians, time_command, time_run};
use super::{Row, Settings};

const PEER: &str = "Robot Framework, remote server";
const SERVER: &str = "
import robotremoteserver
class Sums:
    def follows(self, number, successor):
        assert int(number) + 1 == int(successor)
robotremoteserver.RobotRemoteServer(Sums(), host='127.0.0.1', port=0, port_file='robot-port')
";

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let lab = Lab::start(&[], &["bench"]);
    let robot = Robot::start(&lab);
    let row = |tests: u64| {
        let work = format!("{tests} script test{}", if tests == 1 { "" } else { "s" });
        let case = |n| format!("test('sum {n}', function () {{ assert.strictEqual({n} + 1, {}); }});\n", n + 1);
        let script: String = (0..tests).map(case).collect();
        let pack = lab.pack("sums", "[[test]]\nname = 'sums'\nscript = 'sums.js'", &[("sums.js", &script)]);
        let ours = || time_run(&lab, &pack, &[], tests);
        let Some(robot) = &robot else {
            let [ours] = medians(settings, [&ours])?;
            return Ok(Row::missing_peer(&work, ours, PEER, "pip install robotframework robotremoteserver"));
        };
        let [ours, theirs] = medians(settings, [&ours, &|| robot.time(&lab, tests)])?;
        Ok(Row::peer(&work, ours, PEER, theirs))
    };
    [1, settings.size(2000)].into_iter().map(row).collect()
}

struct Robot {
    /// The interpreter itself: a version manager's shim would add to Robot's time.
    python: String,
    port: u16,
    _server: Process,
}

impl Robot {
    fn start(lab: &Lab) -> Option<Self> {
        let probe = "import robot, robotremoteserver, sys; print(sys.executable, end='')";
        let found = lab.command("python3").args(["-c", probe]).output().ok().filter(|found| found.status.success())?;
        let python = String::from_utf8_lossy(&found.stdout).into_owned();
        let _server = Process::spawn(lab.command(&python).args(["-c", SERVER]), &lab.path("robot-server.log"));
        let port = until("Robot's remote server", || lab.read("robot-port").parse().ok());
        Some(Self { python, port, _server })
    }

    fn time(&self, lab: &Lab, tests: u64) -> Result<std::time::Duration> {
        let cases: String = (0..tests).map(|n| format!("Sum {n}\n  Follows  {n}  {}\n", n + 1)).collect();
        let suite = format!("*** Settings ***\nLibrary  Remote  127.0.0.1:{}\n*** Test Cases ***\n{cases}", self.port);
        let mut robot = lab.command(&self.python);
        robot.args(["-m", "robot", "--quiet", "--log=NONE", "--report=NONE", &lab.write("sums.robot", suite)]);
        let (time, report) = time_command(lab, &mut robot, "output.xml")?;
        ensure!(report.contains(&format!("pass=\"{tests}\"")), "Robot did not pass {tests} tests");
        Ok(time)
    }
}
