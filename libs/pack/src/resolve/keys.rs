//! Which keys of a test go with which kind of test.

use relaylab_protocol::Format;

use super::{Resolver, span};
use crate::schema::TestToml;

impl Resolver<'_> {
    pub(super) fn refuse_foreign_keys(&mut self, test: &TestToml) {
        let has_format = test.format.as_ref().is_some_and(|format| *format.get_ref() != Format::ExitCode);
        let (script, command) = (("script", test.script.is_some()), ("command", test.command.is_some()));
        let (scenario, explore) = (("scenario", test.scenario.is_some()), ("explore", test.explore.is_some()));
        let app = ("scenario` or `explore", scenario.1 || explore.1);
        let keys = [
            ("app", span(&test.app), scenario),
            ("driver", span(&test.driver), app),
            ("address", span(&test.address), app),
            ("proxy", span(&test.proxy), app),
            ("keys", span(&test.keys), explore),
            ("start", span(&test.start), explore),
            ("avoid", span(&test.avoid), explore),
            ("iterations", span(&test.iterations), explore),
            ("views", span(&test.views), explore),
            ("init_script", span(&test.init_script), explore),
            ("focus", span(&test.focus), explore),
            ("focus_hook", span(&test.focus_hook), explore),
            ("screen_hook", span(&test.screen_hook), explore),
            ("remote", span(&test.remote), explore),
            ("processor", span(&test.processor), ("relations", test.relations.is_some())),
            ("settings", span(&test.settings), ("relations", test.relations.is_some())),
            ("helpers", span(&test.helpers), script),
            ("roles", span(&test.roles).filter(|_| !app.1), script),
            ("memory_mb", span(&test.memory_mb), script),
            ("format", span(&test.format).filter(|_| test.firmware.is_none()), command),
            ("repeats", span(&test.repeats), command),
            ("list", span(&test.list), command),
            ("artifacts", span(&test.artifacts), command),
            ("reboot", span(&test.reboot), command),
            ("results", span(&test.results), ("format", has_format)),
            ("results", span(&test.results).filter(|_| has_format), command),
            ("reboot_timeout", span(&test.reboot_timeout), ("reboot", test.reboot.is_some())),
        ];
        for (key, span, (needs, has_it)) in keys {
            if let Some(span) = span.filter(|_| !has_it) {
                self.complain(span, format!("`{key}` applies only to a test with `{needs}`"));
            }
        }
    }
}
