//! Keeps the order in which a function drops its arguments, when its body becomes a closure or an async block.
//!
//! Left alone, the body would own just the arguments that it moves on some path, and drop them before the others. So
//! it is made to own them all, the last first: captures are dropped in the order of their first mention.

use std::collections::BTreeSet;

use quote::ToTokens;
use syn::visit::{self, Visit};
use syn::{Attribute, FnArg, GenericArgument, Pat, Path, PathArguments, ReceiverKind, Signature, Type};

use crate::edits::Edits;
use crate::source::bytes;

const PRIMITIVES: [&str; 16] = [
    "bool", "char", "f32", "f64", "i8", "i16", "i32", "i64", "i128", "isize", "u8", "u16", "u32", "u64", "u128",
    "usize",
];

/// Statements that never run.
pub struct Ownership {
    /// For the body's start: moves arguments into it.
    pub taken: String,
    /// For after the body: fails the build if it moves an argument that has to outlive one that a check reads.
    pub kept: String,
}

/// An argument that may have something to drop.
#[derive(Default)]
struct Argument {
    conditions: String,
    names: Vec<String>,
    /// Part of it has no name by which to move it.
    has_rest: bool,
}

/// `read` has the names that the checks after the call use.
pub fn ownership(signature: &Signature, read: &BTreeSet<&str>, edits: &mut Edits) -> Ownership {
    let arguments: Vec<_> =
        signature.inputs.iter().enumerate().filter_map(|(index, input)| Argument::of(index, input, edits)).collect();
    let is_read = |argument: &Argument| argument.names.iter().any(|name| read.contains(name.as_str()));
    let through = |last: Option<usize>| last.map_or(0, |last| last + 1);
    let kept = through(arguments.iter().rposition(is_read));
    let outside = through(arguments.iter().rposition(|argument| argument.has_rest)).max(kept);
    // The compiler's error quotes the second name.
    let taken = mentions(&arguments[outside..], "__taken = ");
    Ownership { taken, kept: mentions(&arguments[..kept], "__check_later_arguments_through_old = &") }
}

fn mentions(arguments: &[Argument], binding: &str) -> String {
    let mut code = String::new();
    for Argument { conditions, names, .. } in arguments.iter().rev() {
        code.extend(names.iter().rev().map(|name| format!("{conditions}let {binding}{name}; ")));
    }
    if code.is_empty() { code } else { format!("if false {{ {code}loop {{}} }} ") }
}

impl Argument {
    fn of(index: usize, input: &FnArg, edits: &mut Edits) -> Option<Self> {
        let under = |attributes: &[Attribute]| {
            let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
            Self {
                conditions: conditions.map(|cfg| format!("{} ", cfg.to_token_stream())).collect(),
                ..Self::default()
            }
        };
        match input {
            FnArg::Receiver(receiver) => {
                let is_borrowed = match &receiver.kind {
                    ReceiverKind::Typed(_, of) => drops_nothing(of),
                    kind => matches!(kind, ReceiverKind::Reference(..)),
                };
                (!is_borrowed).then(|| Self { names: vec!["self".into()], ..under(&receiver.attrs) })
            }
            FnArg::Typed(typed) if drops_nothing(&typed.ty) => None,
            FnArg::Typed(typed) => {
                let mut argument = under(&typed.attrs);
                if let Pat::Wild(wild) = &*typed.pat {
                    argument.names.push(format!("__argument_{index}"));
                    edits.replace(bytes(wild), argument.names[0].clone());
                } else {
                    argument.visit_pat(&typed.pat);
                }
                Some(argument)
            }
        }
    }
}

impl Visit<'_> for Argument {
    fn visit_pat(&mut self, pattern: &Pat) {
        match pattern {
            // A name with a capital is a unit struct.
            Pat::Ident(binding) if !binding.ident.to_string().starts_with(char::is_uppercase) => {
                self.names.push(binding.ident.to_string());
                self.has_rest |= binding.by_ref.is_some() || binding.subpat.is_some();
            }
            Pat::Struct(fields) if fields.rest.is_none() => visit::visit_pat(self, pattern),
            Pat::Tuple(_) | Pat::TupleStruct(_) | Pat::Slice(_) | Pat::Paren(_) => visit::visit_pat(self, pattern),
            _ => self.has_rest = true,
        }
    }
}

fn drops_nothing(of: &Type) -> bool {
    match of {
        Type::Reference(_) | Type::Ptr(_) => true,
        Type::Path(path) if let Some(inner) = optional(&path.path) => drops_nothing(inner),
        Type::Path(path) => PRIMITIVES.iter().any(|name| path.path.is_ident(name)),
        Type::Array(array) => drops_nothing(&array.elem),
        Type::Tuple(tuple) => tuple.elems.iter().all(drops_nothing),
        _ => false,
    }
}

/// The `T` of `Option<T>`.
fn optional(path: &Path) -> Option<&Type> {
    let last = path.segments.last().filter(|last| last.ident == "Option")?;
    let PathArguments::AngleBracketed(generics) = &last.arguments else { return None };
    if let Some(GenericArgument::Type(inner)) = generics.args.first() { Some(inner) } else { None }
}
