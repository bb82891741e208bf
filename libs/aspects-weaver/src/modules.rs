//! Reads a program's tree of module files, as the compiler would find it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, ItemMacro, ItemMod, Lit, Meta};

use crate::pattern::{Name, word};
use crate::source::{Result, Source, bytes};

pub struct Module {
    pub source: Rc<Source>,
    pub syntax: syn::File,
    pub name: Name,
    pub is_test: bool,
    /// It is `x.rs` with its modules in `x/`, where they are not looked for once `#[path]` leads to it.
    pub has_own_folder: bool,
    pub declarations: Vec<Declaration>,
}

/// One way in which a `mod x;` leads to a file.
pub struct Declaration {
    pub path: PathBuf,
    pub link: Link,
    /// Where the file is in the tree, if it exists.
    pub module: Option<usize>,
    name: Name,
    is_test: bool,
}

pub enum Link {
    /// By its name. The number is where `#[path]` can go.
    Name(usize),
    /// By the string literal in these bytes.
    Path(Range<usize>),
}

/// The root comes first, and a module before those that it declares.
pub fn read(package: &Path, root: &Path) -> Result<Vec<Module>> {
    let mut tree = Tree { package, modules: Vec::new(), ancestors: Vec::new() };
    tree.add(root, vec!["crate".into()], false, false)?;
    Ok(tree.modules)
}

/// Says whether these attributes mark a test, or code that only tests have.
pub fn is_test(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| match &attribute.meta {
        Meta::List(list) if list.path.is_ident("cfg") => {
            let condition = list.tokens.to_string().replace(' ', "");
            condition == "test" || condition.starts_with("all(test,")
        }
        other => other.path().segments.last().is_some_and(|last| last.ident == "test" || last.ident == "bench"),
    })
}

struct Tree<'a> {
    package: &'a Path,
    modules: Vec<Module>,
    ancestors: Vec<PathBuf>,
}

impl Tree<'_> {
    fn add(&mut self, path: &Path, name: Name, in_test: bool, has_own_folder: bool) -> Result<usize> {
        let source = Source::read(self.package, path)?;
        let syntax = source.syntax()?;
        let is_test = in_test || is_test(&syntax.attrs);
        let folder = if has_own_folder { source.path.with_extension("") } else { source.folder().to_owned() };
        let path_base = source.folder().to_owned();
        let mut finder = Finder { scope: Scope { name: name.clone(), is_test, folder, path_base }, found: Vec::new() };
        finder.visit_file(&syntax);

        let index = self.modules.len();
        self.ancestors.extend(source.path.canonicalize());
        self.modules.push(Module { source, syntax, name, is_test, has_own_folder, declarations: Vec::new() });
        for mut child in finder.found {
            // A file that is missing, or declares itself, is the compiler's to report.
            if child.path.canonicalize().is_ok_and(|path| !self.ancestors.contains(&path)) {
                let has_own_folder = matches!(child.link, Link::Name(_)) && !child.path.ends_with("mod.rs");
                child.module = Some(self.add(&child.path, child.name.clone(), child.is_test, has_own_folder)?);
            }
            self.modules[index].declarations.push(child);
        }
        self.ancestors.pop();
        Ok(index)
    }
}

struct Scope {
    name: Name,
    is_test: bool,
    /// Where `mod x;` is looked for.
    folder: PathBuf,
    /// What `#[path]` is relative to.
    path_base: PathBuf,
}

struct Finder {
    scope: Scope,
    found: Vec<Declaration>,
}

/// The literal of `#[path = ".."]`, also under `cfg_attr`, and whether it is conditional.
fn path_attribute(attribute: &Attribute) -> Option<(syn::LitStr, bool)> {
    let literal = |meta: &Meta| match meta {
        Meta::NameValue(pair) if pair.path.is_ident("path") => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.clone()),
            _ => None,
        },
        _ => None,
    };
    if !attribute.path().is_ident("cfg_attr") {
        return Some((literal(&attribute.meta)?, false));
    }
    let parts = attribute.parse_args_with(syn::punctuated::Punctuated::<Meta, syn::Token![,]>::parse_terminated);
    Some((parts.ok()?.iter().skip(1).find_map(literal)?, true))
}

impl Finder {
    /// Finds the modules that a macro such as `cfg_if!` is given.
    fn look_into(&mut self, tokens: TokenStream) {
        match syn::parse2::<syn::File>(tokens.clone()) {
            Ok(items) => self.visit_file(&items),
            Err(_) => tokens.into_iter().for_each(|token| {
                if let TokenTree::Group(group) = token {
                    self.look_into(group.stream());
                }
            }),
        }
    }
}

impl Visit<'_> for Finder {
    fn visit_item_mod(&mut self, module: &ItemMod) {
        let (word, Scope { folder, path_base, .. }) = (word(&module.ident), &self.scope);
        let name = [&self.scope.name[..], std::slice::from_ref(&word)].concat();
        let is_test = self.scope.is_test || is_test(&module.attrs);
        let paths: Vec<_> = module.attrs.iter().filter_map(path_attribute).collect();
        if module.content.is_some() {
            let folder = paths.first().map_or(folder.join(word), |(path, _)| path_base.join(path.value()));
            let outer = std::mem::replace(&mut self.scope, Scope { name, is_test, path_base: folder.clone(), folder });
            visit::visit_item_mod(self, module);
            self.scope = outer;
            return;
        }
        let mut links: Vec<_> =
            paths.iter().map(|(path, _)| (path_base.join(path.value()), Link::Path(bytes(path)))).collect();
        let (flat, nested) = (folder.join(format!("{word}.rs")), folder.join(&word).join("mod.rs"));
        let by_name = if nested.exists() { nested } else { flat };
        if paths.is_empty() || (paths.iter().all(|(_, is_conditional)| *is_conditional) && by_name.exists()) {
            let after_attributes = match module.vis {
                syn::Visibility::Inherited => bytes(&module.mod_token),
                _ => bytes(&module.vis),
            };
            links.push((by_name, Link::Name(after_attributes.start)));
        }
        for (path, link) in links {
            self.found.push(Declaration { path, link, module: None, name: name.clone(), is_test });
        }
    }

    fn visit_item_macro(&mut self, item: &ItemMacro) {
        if item.ident.is_none() {
            self.look_into(item.mac.tokens.clone());
        }
    }
}
