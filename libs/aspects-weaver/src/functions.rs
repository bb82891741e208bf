//! Finds the functions of a file, and what weaving needs to know of each.

use std::ops::Range;

use syn::visit::{self, Visit};
use syn::{
    Attribute, Block, ImplItemFn, Item, ItemFn, ItemImpl, ItemMod, ItemTrait, Macro, ReturnType, Signature,
    TraitItemFn, Type,
};

use crate::edits::Edits;
use crate::modules::{Module, is_test};
use crate::pattern::{Name, segments, word};
use crate::source::{Place, bytes};

pub struct Function<'a> {
    /// The module's position in the tree.
    pub module: usize,
    pub place: Place,
    /// From `crate` on. A trait's method has a second name, with the trait in place of the type.
    pub names: Vec<Name>,
    /// The type or trait that it is a method of.
    pub owner: Option<String>,
    attributes: &'a [Attribute],
    pub signature: &'a Signature,
    pub body: &'a Block,
    /// The whole crate.
    modules: &'a [Module],
}

pub fn find(modules: &[Module]) -> Vec<Function<'_>> {
    let mut found = Vec::new();
    for (index, module) in modules.iter().enumerate().filter(|(_, module)| !module.is_test) {
        Finder { index, module, modules, scope: module.name.clone(), owners: Vec::new(), found: &mut found }
            .visit_file(&module.syntax);
    }
    found
}

/// From a block's first statement to its closing brace. Inner attributes stay before it.
pub fn statements(block: &Block) -> Range<usize> {
    let end = block.brace_token.span.close().byte_range().start;
    block.stmts.first().map_or(end, |first| bytes(first).start)..end
}

impl Function<'_> {
    /// As in `Sensor::receive`.
    pub fn short_name(&self) -> String {
        let name = word(&self.signature.ident);
        self.owner.as_ref().map_or(name.clone(), |owner| format!("{owner}::{name}"))
    }

    pub fn is_async(&self) -> bool {
        self.signature.asyncness.is_some()
    }

    /// Why checks cannot go in it, or after it.
    pub fn obstacle(&self, after: bool) -> Option<&'static str> {
        let diverges =
            matches!(&self.signature.output, ReturnType::Type(_, result) if matches!(**result, Type::Never(_)));
        let tracks_caller = self.attributes.iter().any(|attribute| attribute.path().is_ident("track_caller"));
        let obstacles = [
            (self.signature.constness.is_some(), "it is a `const fn`"),
            (after && diverges, "it never returns"),
            (after && tracks_caller, "a check after it would undo its `#[track_caller]`"),
        ];
        obstacles.into_iter().find_map(|(applies, reason)| applies.then_some(reason))
    }

    /// On one line, with `_` for each `impl Trait`, which only a signature may have.
    pub fn result_type(&self) -> String {
        struct Opaque<'a>(Edits, usize, &'a [Module]);
        impl Visit<'_> for Opaque<'_> {
            fn visit_type(&mut self, part: &Type) {
                match part {
                    Type::ImplTrait(_) => {}
                    Type::Macro(call) if may_give_impl(&call.mac, self.2) => {}
                    _ => return visit::visit_type(self, part),
                }
                let Range { start, end } = bytes(part);
                self.0.replace(start - self.1..end - self.1, "_".into());
            }
        }
        let ReturnType::Type(_, result) = &self.signature.output else { return "()".into() };
        let mut opaque = Opaque(Edits::default(), bytes(result).start, self.modules);
        opaque.visit_type(result);
        let text = opaque.0.apply(&self.place.source.text[bytes(result)]);
        text.parse::<proc_macro2::TokenStream>().map_or("_".into(), |tokens| tokens.to_string())
    }
}

/// Whether `impl` stands in a macro's call, or in its definition at the top of one of the crate's files.
fn may_give_impl(call: &Macro, modules: &[Module]) -> bool {
    let name = call.path.segments.last().map(|last| &last.ident);
    let definitions = modules.iter().flat_map(|module| &module.syntax.items).filter_map(|item| match item {
        Item::Macro(definition) if definition.ident.as_ref() == name => Some(&definition.mac),
        _ => None,
    });
    definitions.chain([call]).any(|code| code.tokens.to_string().contains("impl "))
}

struct Finder<'a, 'f> {
    index: usize,
    module: &'a Module,
    modules: &'a [Module],
    scope: Name,
    /// The type and the trait of the `impl` that is being read.
    owners: Vec<String>,
    found: &'f mut Vec<Function<'a>>,
}

impl<'a> Finder<'a, '_> {
    fn function(&mut self, attributes: &'a [Attribute], signature: &'a Signature, body: &'a Block) {
        if is_test(attributes) {
            return;
        }
        let (name, owners) = (word(&signature.ident), std::mem::take(&mut self.owners));
        let within = |owner: &[String]| [&self.scope[..], owner, std::slice::from_ref(&name)].concat();
        let names = if owners.is_empty() { vec![within(&[])] } else { owners.chunks(1).map(within).collect() };
        let outer = std::mem::replace(&mut self.scope, names[0].clone());
        let place = self.module.source.at(bytes(&signature.ident).start);
        let (owner, module, modules) = (owners.first().cloned(), self.index, self.modules);
        self.found.push(Function { module, place, names, owner, attributes, signature, body, modules });
        self.visit_block(body);
        (self.scope, self.owners) = (outer, owners);
    }

    fn owned_by(&mut self, owners: Vec<String>, attributes: &[Attribute], visit: impl FnOnce(&mut Self)) {
        if !is_test(attributes) {
            let outer = std::mem::replace(&mut self.owners, owners);
            visit(self);
            self.owners = outer;
        }
    }
}

fn type_name(of: &Type) -> Option<String> {
    match of {
        Type::Path(path) => segments(&path.path).pop(),
        Type::Reference(reference) => type_name(&reference.elem),
        Type::Paren(inner) => type_name(&inner.elem),
        _ => None,
    }
}

impl<'a> Visit<'a> for Finder<'a, '_> {
    fn visit_item_mod(&mut self, module: &'a ItemMod) {
        self.scope.push(word(&module.ident));
        self.owned_by(Vec::new(), &module.attrs, |finder| visit::visit_item_mod(finder, module));
        self.scope.pop();
    }

    fn visit_item_impl(&mut self, block: &'a ItemImpl) {
        let of_trait = block.trait_.as_ref().and_then(|(path, _)| segments(path).pop());
        let owners = type_name(&block.self_ty).into_iter().chain(of_trait).collect();
        self.owned_by(owners, &block.attrs, |finder| visit::visit_item_impl(finder, block));
    }

    fn visit_item_trait(&mut self, item: &'a ItemTrait) {
        self.owned_by(vec![word(&item.ident)], &item.attrs, |finder| visit::visit_item_trait(finder, item));
    }

    fn visit_item_fn(&mut self, function: &'a ItemFn) {
        self.function(&function.attrs, &function.sig, &function.block);
    }

    fn visit_impl_item_fn(&mut self, function: &'a ImplItemFn) {
        self.function(&function.attrs, &function.sig, &function.block);
    }

    fn visit_trait_item_fn(&mut self, function: &'a TraitItemFn) {
        if let Some(body) = &function.default {
            self.function(&function.attrs, &function.sig, body);
        }
    }
}
