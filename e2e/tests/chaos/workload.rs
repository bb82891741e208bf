//! A pack whose true results are known beforehand.

use relaylab_e2e::Lab;

/// Commands note their start and their end in this file of the lab's, as `DEVICE UNIT start|end`.
pub const EXECUTIONS: &str = "executions";
const UNITS: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    ExitCode,
    Tap,
    Script,
}

#[derive(Debug)]
pub struct Unit {
    pub name: String,
    pub kind: Kind,
    /// Whether each of its tests passes.
    passes: Vec<bool>,
}

impl Unit {
    /// Each test's name, and its status if nothing disturbs it.
    pub fn truth(&self) -> impl Iterator<Item = (String, &'static str)> {
        self.passes.iter().enumerate().map(|(case, passes)| {
            let name = if self.kind == Kind::ExitCode { self.name.clone() } else { format!("{}/t{case}", self.name) };
            (name, if *passes { "passed" } else { "failed" })
        })
    }

    fn write(&self, lab: &Lab) -> String {
        let (name, cases) = (&self.name, self.passes.iter().enumerate());
        let note = |what| format!("echo $RELAYLAB_DEVICE {name} {what} >> $LAB/{EXECUTIONS}");
        let (start, end) = (note("start"), note("end"));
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
        };
        lab.write(&format!("pack/{name}"), text);
        format!("[[test]]\nname = '{name}'\n{keys}\n")
    }
}

/// Half of all packs are green, and the others have one failure: the hardest to notice the loss of.
pub fn generate(random: &mut fastrand::Rng) -> Vec<Unit> {
    let mut unit = |number| {
        let kind = random.choice([Kind::ExitCode, Kind::Tap, Kind::Script]).unwrap();
        let tests = if kind == Kind::ExitCode { 1 } else { random.usize(4..12) };
        Unit { name: format!("u{number}"), kind, passes: vec![true; tests] }
    };
    let mut units: Vec<_> = (0..UNITS).map(&mut unit).collect();
    if random.bool() {
        let passes = &mut units[random.usize(..UNITS)].passes;
        let case = random.usize(..passes.len());
        passes[case] = false;
    }
    units
}

/// Answers with the pack's folder.
pub fn write(lab: &Lab, units: &[Unit]) -> String {
    let tests: String = units.iter().map(|unit| unit.write(lab)).collect();
    lab.pack("pack", &format!("timeout = '40s'\n{tests}"), &[])
}
