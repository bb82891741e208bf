//! A pack's test servers, partner roles and partner operations.

use std::collections::{BTreeMap, HashSet};

use relaylab_protocol::*;

use super::{Resolver, span};
use crate::schema::{ServerToml, TestToml};

const MOST_SERVERS: usize = 64;
const MOST_ROLES: usize = 32;

/// The name as it appears in an environment variable.
pub fn variable_name(name: &str) -> String {
    name.to_ascii_uppercase().replace(|character: char| !character.is_ascii_alphanumeric(), "_")
}

fn any_browser() -> BTreeMap<String, Selector> {
    [("tv".into(), "browser".parse().expect("a word is a selector"))].into()
}

impl Resolver<'_> {
    pub(super) fn servers(&mut self) -> Vec<ServerSpec> {
        let mut names = HashSet::new();
        for name in self.toml.server.iter().map(|server| &server.name) {
            self.require(name.span(), check_name("server's name", name.get_ref()));
            if !names.insert(variable_name(name.get_ref())) {
                self.complain(name.span(), "another server has this name, or one that gives the same variables");
            }
            if names.len() == MOST_SERVERS + 1 {
                self.complain(name.span(), "a pack can have at most 64 servers");
            }
        }
        self.toml.server.iter().map(|server| self.server(server)).collect()
    }

    fn server(&mut self, server: &ServerToml) -> ServerSpec {
        let (kind, is_udp) = (server.kind, server.kind == ServerKind::Udp);
        let keys = [
            ("files", span(&server.files), kind.serves_files()),
            ("certificate", span(&server.certificate), kind.uses_tls()),
            ("bandwidth", span(&server.bandwidth), !is_udp),
            ("stall_at", span(&server.stall_at), !is_udp),
            ("cut_at", span(&server.cut_at), !is_udp),
            ("loss", span(&server.loss), is_udp),
        ];
        for (key, span, applies) in keys {
            span.filter(|_| !applies)
                .into_iter()
                .for_each(|span| self.complain(span, format!("`{key}` does not apply to a server of type {kind}")));
        }
        if let Some(loss) = server.loss.as_ref().filter(|loss| !(0.0..=1.0).contains(loss.get_ref())) {
            self.complain(loss.span(), "loss is a share from 0 to 1");
        }
        let script = server.script.as_ref().and_then(|script| match self.scripts(std::slice::from_ref(script))[..] {
            [] => None,
            [file] => Some(self.files[file].name.clone()),
            _ => {
                self.complain(script.span(), "a server has one script");
                None
            }
        });
        let value = |written: &Option<toml::Spanned<u64>>| written.as_ref().map(|written| *written.get_ref());
        ServerSpec {
            name: server.name.get_ref().clone(),
            kind,
            files: server.files.as_ref().map(|folder| self.folder(folder)),
            script,
            certificate: server.certificate.as_ref().map(|written| *written.get_ref()).unwrap_or_default(),
            faults: Faults {
                delay: server.delay.map(|delay| delay.0),
                bandwidth: server.bandwidth.as_ref().map(|bandwidth| bandwidth.get_ref().get()),
                stall_at: value(&server.stall_at),
                cut_at: value(&server.cut_at),
                loss: server.loss.as_ref().map(|loss| *loss.get_ref()),
            },
        }
    }

    pub(super) fn partner_operations(&mut self) -> PartnerOperations {
        let partner = &self.toml.partner;
        PartnerOperations {
            scripts: self.scripts(&partner.scripts).into_iter().map(|file| self.files[file].name.clone()).collect(),
            commands: partner.commands.iter().map(|(name, argv)| (name.clone(), self.argv(argv, false))).collect(),
        }
    }

    /// A job holds one device for a role, through all of its units.
    pub(super) fn roles(&mut self, test: &TestToml) -> BTreeMap<String, Selector> {
        let is_in_page = test.driver.as_ref().is_some_and(|driver| *driver.get_ref() == DriverKind::InPage);
        let any_browser = is_in_page.then(|| toml::Spanned::new(test.name.span(), any_browser()));
        let Some(written) = test.roles.as_ref().or(any_browser.as_ref()) else { return BTreeMap::new() };
        for (role, selector) in written.get_ref() {
            self.require(written.span(), check_name("role's name", role));
            if [DEVICE_ROLE, "relay"].contains(&role.as_str()) {
                self.complain(written.span(), format!("a partner's role cannot be named `{role}`"));
            }
            let (first, was_in_page) = self.roles.entry(role.clone()).or_insert((selector.clone(), is_in_page)).clone();
            if was_in_page != is_in_page {
                let problem = format!("a browser that shows an app cannot also be the partner `{role}` of a script");
                self.complain(written.span(), format!("{problem}; use another name"));
            }
            if first.to_string() != selector.to_string() {
                self.complain(
                    written.span(),
                    format!("another test gives `{role}` the selector `{first}`; use another name"),
                );
            }
        }
        if self.roles.len() > MOST_ROLES {
            self.complain(written.span(), "a pack can have at most 32 roles");
        }
        written.get_ref().clone()
    }
}
