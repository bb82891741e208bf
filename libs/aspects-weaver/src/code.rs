//! Rust code from an aspect file, and the values that a condition speaks of.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::rc::Rc;

use quote::ToTokens;
use syn::parse::ParseStream;
use syn::visit::{self, Visit};
use syn::{Expr, ExprCall, ExprMethodCall, Macro, PatIdent};

use crate::pattern::{Name, segments, word};
use crate::schema::Text;
use crate::source::{self, Place, Result, Source};

#[derive(Clone)]
pub struct Code {
    pub text: String,
    pub place: Place,
    /// The variables and fields that it reads.
    pub values: Vec<String>,
    /// The functions that it calls; the methods of `self` and `Self` begin with `Self`.
    pub calls: Vec<Name>,
    /// Every name that it may take from the function's scope.
    pub names: BTreeSet<String>,
}

impl Code {
    pub fn read(source: &Rc<Source>, text: &Text) -> Result<Self> {
        let written = &source.text[text.span()];
        let quotes = ["'''\n", "'''\r\n", "\"\"\"\n", "\"\"\"\r\n", "'''", "\"\"\""];
        let opening = quotes.iter().find(|quotes| written.starts_with(**quotes)).map_or(1, |quotes| quotes.len());
        Self::parse(text.get_ref(), source.at(text.span().start + opening))
    }

    pub fn parse(text: &str, place: Place) -> Result<Self> {
        let expression: Expr = crate::nesting::tokens(text)
            .and_then(syn::parse2)
            .map_err(|error| place.fault(format!("`{:.200}` is not a Rust expression: {error}", text.trim())))?;
        let mut uses = Uses::default();
        uses.visit_expr(&expression);
        let is_free = |value: &String| !uses.bound.contains(value.split('.').next().unwrap_or(value));
        let values = uses.values.iter().filter(|value| is_free(value)).cloned().collect();
        let roots = uses.values.iter().filter_map(|value| value.split('.').next()).map(String::from);
        let names = roots.chain(uses.calls.iter().filter(|name| name.len() == 1).flatten().cloned());
        let names = names.chain(uses.in_macros).collect();
        Ok(Self { text: text.into(), place, values, calls: uses.calls, names })
    }
}

/// Puts each piece of code in a file with its aspect file's name, at its own line and column, for the compiler's
/// messages and for panics.
pub struct Snippets {
    pub folder: PathBuf,
    pub written: usize,
}

impl Snippets {
    /// Returns an expression that stands for the code.
    pub fn include(&mut self, place: &Place, code: &str) -> Result<String> {
        self.written += 1;
        let path = self.folder.join(self.written.to_string()).join(place.source.path.file_name().unwrap_or_default());
        let padding = "\n".repeat(place.line() - 1) + &" ".repeat(place.column() - 1);
        source::write(&path, &format!("{padding}{code}\n"))?;
        Ok(format!("include!({})", source::literal(&path)))
    }

    pub fn code(&mut self, code: &Code) -> Result<String> {
        self.include(&code.place, &code.text)
    }
}

#[derive(Default)]
struct Uses {
    values: Vec<String>,
    bound: BTreeSet<String>,
    in_macros: Vec<String>,
    calls: Vec<Name>,
}

/// The text of a variable, or of a field of one.
fn variable(expression: &Expr) -> Option<String> {
    match expression {
        Expr::Path(path) => {
            let name = path.path.get_ident()?;
            (!word(name).starts_with(char::is_uppercase)).then(|| name.to_string())
        }
        Expr::Field(field) => Some(format!("{}.{}", variable(&field.base)?, field.member.to_token_stream())),
        _ => None,
    }
}

impl Visit<'_> for Uses {
    fn visit_expr(&mut self, expression: &Expr) {
        match variable(expression) {
            Some(value) if self.values.contains(&value) => {}
            Some(value) => self.values.push(value),
            None => visit::visit_expr(self, expression),
        }
    }

    fn visit_expr_call(&mut self, call: &ExprCall) {
        if let Expr::Path(function) = &*call.func {
            self.calls.push(segments(&function.path));
        }
        call.args.iter().for_each(|argument| self.visit_expr(argument));
    }

    fn visit_expr_method_call(&mut self, call: &ExprMethodCall) {
        if variable(&call.receiver).is_some_and(|receiver| receiver == "self") {
            self.calls.push(vec!["Self".into(), word(&call.method)]);
        }
        visit::visit_expr_method_call(self, call);
    }

    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.bound.insert(pattern.ident.to_string());
        visit::visit_pat_ident(self, pattern);
    }

    fn visit_macro(&mut self, call: &Macro) {
        let text = call.tokens.to_string();
        self.in_macros.extend(text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').map(String::from));
        let subject = |input: ParseStream| Ok((input.parse::<Expr>()?, input.parse::<proc_macro2::TokenStream>()?).0);
        if let (true, Ok(subject)) = (call.path.is_ident("matches"), call.parse_body_with(subject)) {
            self.visit_expr(&subject);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_shows_its_variables_and_fields() {
        let source = Source::read(env!("CARGO_MANIFEST_DIR").as_ref(), "Cargo.toml".as_ref()).unwrap();
        let condition = "valid(level) && self.pose.0 < MAX && items.iter().all(|item| item.size < level) \
                         && matches!(result, Ok(n) if n > 0)";
        assert_eq!(Code::parse(condition, source.at(0)).unwrap().values, ["level", "self.pose.0", "items", "result"]);
    }
}
