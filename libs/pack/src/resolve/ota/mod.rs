//! The tests of an OTA pack.

mod schema;

use std::ops::Range;

use relaylab_protocol::OtaProtocol::{File, Hawkbit, Mender, Midp};
use relaylab_protocol::*;
use toml::Spanned;

use super::{Resolver, span, tidy};
use crate::schema::Argv;
use schema::{OtaToml, StepToml};

const STEPS_FOLDER: &str = "steps/";
const DEFAULT_REBOOT_TIMEOUT: Millis = Millis::seconds(600);

impl Resolver<'_> {
    pub(super) fn ota_units(&mut self, tests: &[Spanned<OtaToml>]) -> Vec<Unit> {
        let toml = self.toml;
        let has_hooks = toml.setup.is_some() || toml.teardown.is_some();
        if has_hooks
            || !(toml.secrets.is_empty() && toml.server.is_empty() && toml.helpers.is_empty() && toml.arch.is_empty())
        {
            let message =
                "the relay executes an OTA pack, so it has no set-up, tear-down, secrets, servers, helpers or `arch`";
            self.complain(span(&toml.pack_type).unwrap_or_default(), message);
        }
        let step_files: Vec<_> = self.files.iter().filter(|file| file.name.starts_with(STEPS_FOLDER)).collect();
        let size: u64 = step_files.iter().filter_map(|file| file.source.metadata().ok()).map(|about| about.len()).sum();
        let step_files: Vec<_> = step_files.into_iter().map(|file| file.name.clone()).collect();
        if size > limits::STEP_FILES_BYTES {
            self.complain(0..0, format!("the folder `steps` can hold at most {} KiB", limits::STEP_FILES_BYTES >> 10));
        }
        let protocols = || tests.iter().filter_map(|test| test.get_ref().ota.as_ref());
        if let Some(polled) = protocols().map(Spanned::get_ref).find(|protocol| protocol.is_polled())
            && let Some(other) = protocols().find(|other| other.get_ref() != polled)
        {
            self.complain(
                other.span(),
                format!("a device has one update client, so a pack with {polled} tests has no others"),
            );
        }
        tests.iter().filter_map(|test| self.ota_unit(test, &step_files)).collect()
    }

    fn ota_unit(&mut self, written: &Spanned<OtaToml>, step_files: &[String]) -> Option<Unit> {
        let test = written.get_ref();
        let (Some(name), Some(protocol)) = (&test.name, test.ota.as_ref().map(|protocol| *protocol.get_ref())) else {
            self.complain(
                written.span(),
                r#"a test of an OTA pack needs `name`, and `ota` = "midp", "hawkbit", "mender" or "file""#,
            );
            return None;
        };
        if !test.offer.is_empty() && test.has_keys_of_an_offer() {
            self.complain(name.span(), "a test with [[test.offer]] has its files, faults and expectations there");
        }
        for misplaced in test.offer.iter().filter(|offer| offer.get_ref().has_keys_of_a_test()) {
            self.complain(
                misplaced.span(),
                "names, steps, tags and time-outs belong to the test, above its first [[test.offer]]",
            );
        }
        let offers = if test.offer.is_empty() { std::slice::from_ref(written) } else { &test.offer };
        let offers = offers.iter().filter_map(|offer| self.offer(protocol, offer)).collect();
        let steps = StepName::ALL.iter().zip([&test.before, &test.trigger, &test.verify, &test.restore]);
        let steps = steps.filter_map(|(name, step)| Some((*name, self.step(step.as_ref()?)?))).collect();
        let reboot_timeout = test.reboot_timeout.map_or(DEFAULT_REBOOT_TIMEOUT, |timeout| timeout.0);
        Some(Unit {
            name: self.test_name(name),
            timeout: test.timeout.or(self.toml.timeout).map_or(Unit::DEFAULT_TIMEOUT, |timeout| timeout.0),
            severity: self.severity(&test.severity),
            tags: test.tags.clone().unwrap_or_default(),
            requires: test.requires.clone(),
            roles: Default::default(),
            action: Action::Ota(Box::new(OtaTest {
                protocol,
                offers,
                steps,
                step_files: step_files.into(),
                reboot_timeout,
            })),
        })
    }

    fn step(&mut self, written: &Spanned<StepToml>) -> Option<Step> {
        match written.get_ref() {
            StepToml::Property(text) if text.starts_with('$') => {
                Some(Step::Property(self.property(written.span(), text)))
            }
            StepToml::Property(_) => {
                self.complain(
                    written.span(),
                    r#"write a command, as in ["sh", "-c", "a | b"], or "$NAME" for a property that holds one"#,
                );
                None
            }
            StepToml::Command(Argv(words)) => {
                let is_left_behind = |word: &&String| {
                    !word.starts_with('/') && self.find(&tidy(word)).is_some() && !tidy(word).starts_with(STEPS_FOLDER)
                };
                if let Some(word) = words.iter().skip(usize::from(!words[0].contains('/'))).find(is_left_behind) {
                    self.complain(
                        written.span(),
                        format!("only the folder `steps` is sent to the device; move `{word}` there"),
                    );
                }
                Some(Step::Command(self.argv(&Spanned::new(written.span(), Argv(words.clone())), false)))
            }
        }
    }

    /// The name in `$NAME`.
    fn property(&mut self, span: Range<usize>, text: &str) -> String {
        let name = &text[1..];
        if !self.toml.properties.contains_key(name) {
            self.complain(span, format!(r#"the pack has no property `{name}`; add {name} = "" under [properties]"#));
        }
        name.into()
    }

    fn ota_file(&mut self, written: &Spanned<String>) -> OtaFile {
        if !written.get_ref().starts_with('$') {
            return OtaFile::Bundled(self.one_file(written.span(), written.get_ref()));
        }
        let name = self.property(written.span(), written.get_ref());
        if let Some(default) = self.toml.properties.get(&name).filter(|default| default.get_ref().as_str() != Some(""))
        {
            self.complain(
                default.span(),
                format!(r#"`{name}` stands for a file that --set brings, so its default is """#),
            );
        }
        OtaFile::Input(name)
    }

    fn one_file(&mut self, span: Range<usize>, written: &str) -> String {
        let name = tidy(written);
        if self.find(&name).is_none() {
            self.missing_file(span, &name, "");
        }
        name
    }

    fn offer(&mut self, protocol: OtaProtocol, written: &Spanned<OtaToml>) -> Option<OtaOffer> {
        let offer = written.get_ref();
        let Some(file) = &offer.file else {
            self.complain(written.span(), "an offer needs `file` (or `jar`, or `artifact`)");
            return None;
        };
        let resolved = OtaOffer {
            file: self.ota_file(file),
            expect: self.reports(protocol, &offer.expect, false),
            sequence: self.reports(protocol, &offer.sequence, true),
            instructions: offer.instructions.clone(),
            page: offer.page.as_ref().map(|page| self.one_file(page.span(), page.get_ref())),
            basic_auth: offer.basic_auth.clone().map(Spanned::into_inner),
            attributes: offer.attributes.clone().map(Spanned::into_inner).unwrap_or_default(),
            bare: offer.bare.as_ref().is_some_and(|bare| *bare.get_ref()),
            signature: offer.signature.as_ref().map(|file| self.ota_file(file)),
            certificates: offer
                .certificates
                .iter()
                .flat_map(Spanned::get_ref)
                .map(|file| self.ota_file(file))
                .collect(),
            faults: offer.faults.clone().map(Spanned::into_inner).unwrap_or_default(),
        };
        self.refuse_what_cannot_apply(protocol, offer, &resolved);
        Some(resolved)
    }

    fn reports(
        &mut self,
        protocol: OtaProtocol,
        written: &Option<Spanned<Vec<toml::Value>>>,
        is_sequence: bool,
    ) -> Vec<String> {
        let Some(written) = written else { return Vec::new() };
        let words: Vec<_> =
            written.get_ref().iter().map(|word| word.as_str().map_or_else(|| word.to_string(), String::from)).collect();
        let (finals, others) = (protocol.final_reports(), protocol.progress_reports());
        let is_valid = |(index, word): (usize, &String)| match is_sequence && index + 1 < words.len() {
            true => others.contains(&word.as_str()) || (protocol == Midp && finals.contains(&word.as_str())),
            false => finals.contains(&word.as_str()),
        };
        if protocol == File {
            self.complain(written.span(), "a plain download has no reports; a tester judges it");
        } else if words.is_empty() || !words.iter().enumerate().all(is_valid) {
            let earlier = if is_sequence && !others.is_empty() {
                format!(", after any of {}", others.join(", "))
            } else {
                String::new()
            };
            self.complain(written.span(), format!("{protocol} ends with one of {}{earlier}", finals.join(", ")));
        }
        words
    }

    /// A fault that would silently do nothing would make its test pass for nothing.
    fn refuse_what_cannot_apply(&mut self, protocol: OtaProtocol, written: &OtaToml, offer: &OtaOffer) {
        let (faults, has_jad, polled) = (&offer.faults, protocol == Midp && !offer.bare, protocol.is_polled());
        let fields: &[&str] =
            if protocol == Mender { &["name"] } else { &["name", "version", "part", "download", "update"] };
        let attributes_fit = match polled {
            true => offer.attributes.keys().all(|name| fields.contains(&name.as_str())),
            false => {
                has_jad && offer.attributes.iter().all(|(name, value)| !format!("{name}{value}").contains(['\r', '\n']))
            }
        };
        let positions = [&faults.corrupt_at, &faults.truncate_at, &faults.cut_at, &faults.stall_at];
        let error = faults.error.as_ref();
        let at_faults = |is_used: bool| span(&written.faults).filter(|_| is_used);
        let attributes =
            format!("`attributes` are one-line attributes of a JAD, or for an update its {}", fields.join(", "));
        let rules = [
            (span(&written.sequence), written.expect.is_none(), "an offer has `expect` or `sequence`, not both"),
            (
                span(&written.expect).or(span(&written.sequence)),
                !offer.bare,
                "a bare JAR has no address to report to; a tester judges it",
            ),
            (
                span(&written.sequence),
                offer.sequence.windows(2).all(|pair| pair[0] != pair[1]),
                "an immediate repeat of a report counts once, so list it once",
            ),
            (span(&written.bare), protocol == Midp, "`bare` is for MIDP"),
            (
                span(&written.signature).or(span(&written.certificates)),
                has_jad,
                "a signature and certificates go into a JAD",
            ),
            (span(&written.attributes), attributes_fit, &attributes),
            (
                span(&written.basic_auth),
                !polled && offer.basic_auth.iter().all(|pair| pair.contains(':')),
                r#"`basic_auth` is "USER:PASSWORD", for MIDP or a plain file"#,
            ),
            (at_faults(faults.wrong_hash), protocol == Hawkbit, "only hawkBit advertises a hash"),
            (at_faults(faults.wrong_size), has_jad || protocol == Hawkbit, "only a JAD and hawkBit advertise a size"),
            (
                at_faults(faults.wrong_signature),
                offer.signature.is_some(),
                "`wrong_signature` spoils a JAD's `signature`; for an update, offer a badly signed artifact",
            ),
            (at_faults(faults.cancel.is_some()), polled, "only a hawkBit or Mender server can cancel"),
            (
                at_faults(faults.cut_times.is_some()),
                faults.cut_at.is_some() && faults.cut_times != Some(0),
                "`cut_times` is 1 or more, with `cut_at`",
            ),
            (
                at_faults(true),
                positions.into_iter().flatten().all(|at| at.within(u64::MAX).is_some()),
                r#"a position is a number of bytes, or a share from "0%" to "99%""#,
            ),
            (
                at_faults(true),
                error.is_none_or(|error| (200..600).contains(&error.status)),
                "a status goes from 200 to 599",
            ),
        ];
        for (span, holds, message) in rules {
            span.filter(|_| !holds).into_iter().for_each(|span| self.complain(span, message));
        }
    }
}
