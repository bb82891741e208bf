//! A first run with no relay: the command also creates a database, and starts and stops a relay and an agent.

use anyhow::Result;
use relaylab_e2e::Lab;

use super::timing::{medians, time_run};
use super::{Row, Settings};

pub fn measure(settings: &Settings) -> Result<Vec<Row>> {
    let cold_run = || {
        let lab = Lab::default();
        let script = "test('sum', function () { assert.strictEqual(1 + 1, 2); });";
        let pack = lab.pack("one", "[[test]]\nname = 'one'\nscript = 'one.js'", &[("one.js", script)]);
        time_run(&lab, &pack, &[], 1)
    };
    let [time] = medians(settings, [&cold_run])?;
    Ok(vec![Row::time("1 script test in a new embedded lab", time)])
}
