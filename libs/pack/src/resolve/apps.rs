//! Tests that drive an app: scenarios and explorations.

use std::io;
use std::ops::Range;

use relaylab_protocol::{Action, AppTarget, DriverKind, Exploration, ScenarioUnit};
use relaylab_scenario::{Key, Remote, Scenario, expand, read_file};
use toml::Spanned;

use super::{Resolver, span, tidy};
use crate::lone_scenario::{app_of, diagnose};
use crate::schema::TestToml;

fn value<T: Clone>(written: &Option<Spanned<T>>) -> Option<T> {
    written.as_ref().map(|written| written.get_ref().clone())
}

impl Resolver<'_> {
    /// A run may give any property another value, so none is known yet.
    fn declared(&self, name: &str) -> Option<Option<String>> {
        let is_secret = self.toml.secrets.iter().any(|secret| secret.get_ref() == name);
        (is_secret || self.toml.properties.contains_key(name)).then_some(None)
    }

    pub(super) fn scenario_actions(
        &mut self,
        test: &TestToml,
        files: &Spanned<String>,
    ) -> Vec<(Option<String>, Action)> {
        let mut actions = Vec::new();
        for index in self.expand(files) {
            let (file, missing) = (self.files[index].name.clone(), || io::Error::other("the pack has no such file"));
            let read = |name: &str| read_file(&self.files[self.find(name).ok_or_else(missing)?].source);
            match Scenario::load(&file, &read, &|name| self.declared(name)) {
                Err(error) => self.diagnostics.push(diagnose(self.root, error)),
                Ok(scenario) => {
                    let driver = value(&test.driver).unwrap_or_default();
                    let app = value(&test.app).or_else(|| app_of(&scenario, driver));
                    let target = self.target(test, app, span(&test.app).unwrap_or(files.span()));
                    actions.push((self.suffix(files, index), Action::Scenario(ScenarioUnit { file, target })));
                }
            }
        }
        actions
    }

    pub(super) fn exploration(&mut self, test: &TestToml, app: &Spanned<String>) -> Exploration {
        let target = self.target(test, Some(app.get_ref().clone()), app.span());
        if target.driver == DriverKind::InProcess {
            self.complain(app.span(), "an app's own bench runs scenarios, and cannot explore");
        }
        if let Some(script) =
            test.init_script.as_ref().filter(|_| !matches!(target.driver, DriverKind::Chromium | DriverKind::DevTools))
        {
            self.complain(script.span(), "`init_script` needs the driver `chromium` or `devtools`");
        }
        test.keys.iter().for_each(|keys| self.require(keys.span(), Key::parse_list(keys.get_ref()).map(drop)));
        test.remote.iter().for_each(|remote| self.require(remote.span(), remote.get_ref().parse::<Remote>().map(drop)));
        let script = test.init_script.as_ref().and_then(|script| self.expand(script).pop());
        Exploration {
            target,
            keys: value(&test.keys),
            start: value(&test.start),
            avoid: value(&test.avoid).unwrap_or_default(),
            iterations: value(&test.iterations),
            views: value(&test.views),
            init_script: script.map(|file| self.files[file].name.clone()),
            focus: value(&test.focus),
            focus_hook: value(&test.focus_hook),
            screen_hook: value(&test.screen_hook),
            remote: value(&test.remote),
        }
    }

    fn target(&mut self, test: &TestToml, app: Option<String>, place: Range<usize>) -> AppTarget {
        use DriverKind::*;
        let (driver, address) = (value(&test.driver).unwrap_or_default(), value(&test.address));
        let mut target = AppTarget { driver, app, address, is_direct: value(&test.proxy) == Some(false) };
        let roles = test.roles.as_ref().map(|roles| roles.get_ref().len());
        let mistake = match (driver, &target.app, &target.address) {
            (Chromium | InPage | Android, None, _) => "this needs an `app`, here or on the scenario's root",
            (Chromium | InPage, _, Some(_)) => r#"`address` needs driver = "devtools", "android" or "in-process""#,
            (DevTools, _, None) => r#"the driver `devtools` needs address = "HOST:PORT""#,
            (InProcess, None, None) | (InProcess, Some(_), Some(_)) => {
                "the driver `in-process` needs either `app`, a command to start, or `address`, a running bench's folder"
            }
            (InPage, ..) if roles.is_some_and(|roles| roles != 1) => "the driver `in-page` takes one role: the browser",
            (InPage, ..) => "",
            _ if roles.is_some() || test.proxy.is_some() => r#"`roles` and `proxy` need driver = "in-page""#,
            _ => "",
        };
        self.require(place.clone(), if mistake.is_empty() { Ok(()) } else { Err(mistake.into()) });
        let address = target.address.as_ref().map(|address| expand(address, &|name| self.declared(name)).map(drop));
        self.require(span(&test.address).unwrap_or_default(), address.unwrap_or(Ok(())));
        match target.app.as_ref().map(|app| expand(app, &|name| self.declared(name))) {
            Some(Err(message)) => self.complain(place, message),
            Some(Ok(_)) if driver.is_for_the_web() => self.check_page(&mut target, place),
            Some(Ok(Some(command))) if driver == InProcess => {
                let program = self.find(&tidy(command.split(' ').next().unwrap_or_default()));
                program.into_iter().for_each(|file| self.files[file].executable = true);
            }
            _ => {}
        }
        target
    }

    fn check_page(&mut self, target: &mut AppTarget, place: Range<usize>) {
        let page = target.app.as_deref().and_then(AppTarget::page).filter(|(path, _)| !path.contains("${"));
        let Some((path, rest)) = page.map(|(path, rest)| (tidy(path), rest.to_owned())) else { return };
        if target.is_direct {
            self.complain(place, "`proxy = false` is for an app at a URL; the relay serves a page of the pack");
        } else if self.find(&path).is_none() {
            self.missing_file(place, &path, "; a URL starts with http:// or https://");
        }
        target.app = Some(path + &rest);
    }
}
