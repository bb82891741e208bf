//! Writes the woven copies of a program's files. A file that needs no change is compiled where it is.

use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};

use crate::edits::Edits;
use crate::modules::{Link, Module};
use crate::source::{self, Result, Source, bytes};

/// Returns the root's copy, which ends in `ending`.
pub fn write(modules: &[Module], mut edits: Vec<Edits>, ending: &str, folder: &Path) -> Result<PathBuf> {
    let copies = places(modules, &edits, folder);
    // `include!` takes no inner attribute. The crate's real root has them.
    for attribute in &modules[0].syntax.attrs {
        edits[0].replace(bytes(attribute), String::new());
    }
    for (index, (module, mut edits)) in modules.iter().zip(edits).enumerate() {
        let Some(copy) = &copies[index] else { continue };
        for declaration in &module.declarations {
            let path = declaration.module.and_then(|child| copies[child].as_ref()).unwrap_or(&declaration.path);
            match &declaration.link {
                Link::Name(at) => edits.replace(*at..*at, format!("#[path = {}] ", source::literal(path))),
                Link::Path(literal) => edits.replace(literal.clone(), source::literal(path)),
            }
        }
        anchor_includes(&module.source, module.source.text.parse().unwrap_or_default(), &mut edits);
        source::write(copy, &(edits.apply(&module.source.text) + if index == 0 { ending } else { "" }))?;
    }
    Ok(copies[0].clone().unwrap_or_default())
}

/// Where each module's copy goes, if it needs one.
fn places(modules: &[Module], edits: &[Edits], folder: &Path) -> Vec<Option<PathBuf>> {
    let children = |index: usize| modules[index].declarations.iter().filter_map(|declaration| declaration.module);
    let mut is_copied: Vec<_> = edits.iter().map(|edits| !edits.is_empty()).collect();
    is_copied[0] = true;
    for index in (0..modules.len()).rev() {
        is_copied[index] |= children(index).any(|child| is_copied[child]);
    }
    for index in 0..modules.len() {
        for child in children(index) {
            let loses_its_folder = modules[child].has_own_folder && !modules[child].declarations.is_empty();
            is_copied[child] |= is_copied[index] && loses_its_folder;
        }
    }
    let mut taken = BTreeSet::new();
    let place = |(index, module): (usize, &Module)| {
        let inside = Path::new(&module.source.name).components().filter(|part| matches!(part, Component::Normal(_)));
        let name: PathBuf = inside.collect();
        // One file may be two modules.
        let name = if taken.insert(name.clone()) { name } else { Path::new(&index.to_string()).join(name) };
        is_copied[index].then(|| folder.join(name))
    };
    modules.iter().enumerate().map(place).collect()
}

/// Keeps `include_str!("x")` and its kin pointing beside the original.
fn anchor_includes(source: &Source, tokens: TokenStream, edits: &mut Edits) {
    let tokens: Vec<_> = tokens.into_iter().collect();
    for (at, token) in tokens.iter().enumerate() {
        let TokenTree::Group(group) = token else { continue };
        let is_include = matches!(&tokens[..at], [.., TokenTree::Ident(name), TokenTree::Punct(bang)]
            if bang.as_char() == '!' && ["include", "include_str", "include_bytes"].iter().any(|kind| name == kind));
        match is_include.then(|| leading_literal(group.stream())).flatten() {
            Some(path) => edits.replace(bytes(&path), source::literal(&source.folder().join(path.value()))),
            None => anchor_includes(source, group.stream(), edits),
        }
    }
}

/// The string that a path begins with, alone or in `concat!`.
fn leading_literal(tokens: TokenStream) -> Option<syn::LitStr> {
    match &tokens.into_iter().collect::<Vec<_>>()[..] {
        [TokenTree::Ident(name), _, TokenTree::Group(parts), ..] if name == "concat" => leading_literal(parts.stream()),
        [first, ..] => syn::parse2(first.clone().into()).ok(),
        [] => None,
    }
}
