//! A pack whose true results are known beforehand.

use relaylab_e2e::Lab;
use relaylab_e2e::ota::scripted::ARTIFACT;

/// Commands and update clients note their start and their end in this file of the lab's, as `DEVICE UNIT start|end`.
/// The partner notes each call, as `PARTNER TEST NUMBER`.
pub const EXECUTIONS: &str = "executions";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pack {
    Plain,
    /// With a test server and a partner.
    Distributed,
    /// With its protocol.
    Ota(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ExitCode,
    Tap,
    Script,
    /// These two fail by leaving out a request, which only the test server can know.
    ServedCommand,
    ServedScript,
    /// It fails by a stray rejection, which only the partner can know.
    Partnered,
    /// It fails by the client's own report.
    Update,
    /// It fails by a client that reports success and has installed nothing, which only the `verify` step can know.
    VerifiedUpdate,
}

impl Kind {
    pub fn is_command(self) -> bool {
        matches!(self, Self::ExitCode | Self::Tap | Self::ServedCommand)
    }

    fn has_cases(self) -> bool {
        matches!(self, Self::Tap | Self::Script | Self::ServedScript | Self::Partnered)
    }
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub name: String,
    pub kind: Kind,
    /// Whether each of its tests passes.
    pub passes: Vec<bool>,
}

impl Unit {
    /// Each test's name, and its status if nothing disturbs it.
    pub fn truth(&self) -> impl Iterator<Item = (String, &'static str)> {
        self.passes.iter().enumerate().map(|(case, passes)| {
            let name = if self.kind.has_cases() { format!("{}/t{case}", self.name) } else { self.name.clone() };
            (name, if *passes { "passed" } else { "failed" })
        })
    }

    fn write(&self, lab: &Lab) -> String {
        let (name, cases) = (&self.name, self.passes.iter().enumerate());
        let note = |what| format!("echo $RELAYLAB_DEVICE {name} {what} >> $LAB/{EXECUTIONS}");
        let (start, end) = (note("start"), note("end"));
        let calls = |function: &str| {
            let test = |(case, passes)| format!("test('t{case}', t => {function}(t, '{name}/t{case}', {passes}));\n");
            cases.clone().map(test).collect::<String>() + include_str!("pack/tests.js")
        };
        let (keys, text) = match self.kind {
            Kind::ExitCode => (
                format!("command = ['sh', '{name}']\nartifacts = ['{name}']"),
                format!("{start}; seq 3000; sleep 0.2; {end}; {}", self.passes[0]),
            ),
            Kind::Tap => {
                let line = |(case, passes): (usize, &bool)| {
                    format!("sleep 0.03; echo {}ok {} t{case}; ", if *passes { "" } else { "not " }, case + 1)
                };
                let lines: String = cases.map(line).collect();
                let text = format!("{start}; echo 1..{}; {lines}{end}", self.passes.len());
                (format!("command = ['sh', '{name}']\nformat = 'tap'"), text)
            }
            Kind::Script => {
                let test = |(case, passes)| {
                    let body = format!("setTimeout(function () {{ assert.ok({passes}); done(); }}, 30);");
                    format!("test('t{case}', function (t, done) {{ {body} }});\n")
                };
                (format!("script = '{name}'"), cases.map(test).collect())
            }
            Kind::ServedCommand => {
                let orders = format!(
                    "$RELAYLAB_CTL web expect path=/it times:=1; $RELAYLAB_CTL web respond path=/it body={name}"
                );
                let request = format!("[ \"$(curl --silent $RELAYLAB_SERVER_WEB_URL/it)\" = {name} ]");
                let request = if self.passes[0] { &request } else { "true" };
                (
                    format!("command = ['sh', '{name}']"),
                    format!("set -e; {start}; {orders}; sleep 0.1; {request}; {end}"),
                )
            }
            Kind::ServedScript => (format!("script = '{name}'"), calls("served")),
            Kind::Partnered => (format!("script = '{name}'\nroles.peer = 'partner'"), calls("partnered")),
            Kind::Update | Kind::VerifiedUpdate => {
                let check = format!("sleep 0.1; grep \"$RELAYLAB_DEVICE {name} end\" $LAB/{EXECUTIONS}");
                let verify = (self.kind == Kind::VerifiedUpdate).then(|| format!("verify = ['sh', '-c', '{check}']"));
                let offer = format!("artifact = '{name}'\nattributes.name = '{name}'\nexpect = ['success']");
                (format!("{offer}\nreboot_timeout = '40s'\n{}", verify.unwrap_or_default()), ARTIFACT.into())
            }
        };
        lab.write(&format!("pack/{name}"), text);
        format!("[[test]]\nname = '{name}'\n{keys}\n")
    }
}

/// Half of all packs are green, and the others have one failure: the hardest to notice the loss of.
pub fn generate(random: &mut fastrand::Rng, pack: Pack) -> Vec<Unit> {
    // Devices that share a partner or await the first update go one after the other, and so have less to do.
    let (kinds, count, cases): (&[_], _, _) = match pack {
        Pack::Plain => (&[Kind::ExitCode, Kind::Tap, Kind::Script], 12, 4..12),
        Pack::Distributed => (&[Kind::ServedCommand, Kind::ServedScript, Kind::Partnered], 6, 2..5),
        Pack::Ota(_) => (&[Kind::Update, Kind::VerifiedUpdate], 6, 1..2),
    };
    let mut kinds: Vec<_> = kinds.iter().copied().cycle().take(count).collect();
    random.shuffle(&mut kinds);
    let unit = |(number, kind): (usize, Kind)| {
        let tests = if kind.has_cases() { random.usize(cases.clone()) } else { 1 };
        Unit { name: format!("u{number}"), kind, passes: vec![true; tests] }
    };
    let mut units: Vec<_> = kinds.into_iter().enumerate().map(unit).collect();
    if random.bool() {
        let passes = &mut units[random.usize(..count)].passes;
        let case = random.usize(..passes.len());
        passes[case] = false;
    }
    units
}

/// Answers with the pack's folder.
pub fn write(lab: &Lab, pack: Pack, units: &[Unit]) -> String {
    let (head, for_each_test) = match pack {
        Pack::Plain => Default::default(),
        Pack::Distributed => {
            lab.write("pack/operations.js", include_str!("pack/operations.js"));
            let note = format!("['sh', '-c', 'echo $RELAYLAB_DEVICE $RELAYLAB_ARG_CALL >> $LAB/{EXECUTIONS}']");
            let partner = format!("partner = {{ scripts = ['operations.js'], commands.note = {note} }}");
            (format!("{partner}\n[[server]]\nname = 'web'\ntype = 'http'"), String::new())
        }
        Pack::Ota(protocol) => ("type = 'ota'".into(), format!("ota = '{protocol}'\n")),
    };
    let tests: String = units.iter().map(|unit| unit.write(lab) + &for_each_test).collect();
    lab.pack("pack", &format!("timeout = '40s'\n{head}\n{tests}"), &[])
}
