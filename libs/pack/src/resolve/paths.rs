//! Finds the files that a path or a glob in `pack.toml` names.

use std::ops::Range;

use globset::GlobSet;
use toml::Spanned;

use super::{MOST_DIAGNOSTICS, Resolver, tidy};
use crate::diagnostic::nearest;
use crate::files;

const GLOB_CHARACTERS: [char; 4] = ['*', '?', '[', '{'];

impl Resolver<'_> {
    /// What a file that a glob matched adds to its unit's name: its path from the glob's folder, with no extension.
    pub(super) fn suffix(&self, written: &Spanned<String>, file: usize) -> Option<String> {
        let (pattern, name) = (tidy(written.get_ref()), &self.files[file].name);
        let folder_len = pattern[..pattern.find(GLOB_CHARACTERS)?].rfind('/').map_or(0, |slash| slash + 1);
        let inner = &name[folder_len..];
        let stem = [".js", ".html", ".htm", ".xml"].into_iter().find_map(|extension| inner.strip_suffix(extension));
        (*name != pattern).then(|| stem.unwrap_or(inner).into())
    }

    pub(super) fn expand(&mut self, written: &Spanned<String>) -> Vec<usize> {
        let pattern = tidy(written.get_ref());
        if let Some(index) = self.find(&pattern) {
            return vec![index];
        }
        let Some((start, _)) = pattern.split_once(GLOB_CHARACTERS) else {
            self.missing_file(written.span(), &pattern, "");
            return Vec::new();
        };
        let Some(matcher) = self.glob(written) else { return Vec::new() };
        let name = |index: &usize| self.files[*index].name.as_str();
        let first = self.files.partition_point(|file| file.name.as_str() < start);
        let near = (first..self.files.len()).take_while(|index| name(index).starts_with(start));
        let matched: Vec<_> = near.filter(|index| matcher.is_match(name(index))).collect();
        if matched.is_empty() {
            self.complain(written.span(), format!("no file of the pack matches `{pattern}`"));
        }
        matched
    }

    pub(super) fn glob(&mut self, pattern: &Spanned<String>) -> Option<GlobSet> {
        files::glob(&tidy(pattern.get_ref())).map_err(|error| self.complain(pattern.span(), error)).ok()
    }

    pub(super) fn find(&self, name: &str) -> Option<usize> {
        self.files.binary_search_by(|file| file.name.as_str().cmp(name)).ok()
    }

    pub(super) fn missing_file(&mut self, span: Range<usize>, name: &str, otherwise: &str) {
        if self.diagnostics.len() < MOST_DIAGNOSTICS {
            let hint = match nearest(name, self.files.iter().map(|file| file.name.as_str())) {
                Some(meant) => format!("; did you mean `{meant}`?"),
                None => otherwise.into(),
            };
            self.complain(span, format!("the pack has no file `{name}`{hint}"));
        }
    }
}
