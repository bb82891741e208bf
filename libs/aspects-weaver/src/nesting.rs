//! Keeps code from overwhelming syn, which recurses as deep as it nests. A build script that overflows its stack dies
//! with no word on why.

use proc_macro2::{TokenStream, TokenTree};

const DEEPEST: usize = 256;
/// For chains, such as of `else if`, which no bracket shows. Only what is used takes memory.
const STACK_BYTES: usize = 256 << 20;

pub fn with_room<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        thread.expect("the weaver's thread starts").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Splits code into tokens. Brackets count as nesting, and so do signs in a row, as in `!!!x`.
pub fn tokens(code: &str) -> syn::Result<TokenStream> {
    let tokens: TokenStream = code.parse()?;
    let mut groups = vec![(tokens.clone(), 0)];
    while let Some((group, depth)) = groups.pop() {
        let mut signs = 0;
        for token in group {
            signs = if matches!(token, TokenTree::Punct(_)) { signs + 1 } else { 0 };
            if depth + signs > DEEPEST {
                return Err(syn::Error::new(token.span(), format!("it nests more than {DEEPEST} deep")));
            }
            match token {
                TokenTree::Group(inner) => groups.push((inner.stream(), depth + 1)),
                TokenTree::Literal(literal) if is_endless_number(&literal.to_string()) => {
                    return Err(syn::Error::new(literal.span(), "this number is longer than 1 KiB"));
                }
                _ => {}
            }
        }
    }
    Ok(tokens)
}

/// syn takes the square of its length to read one.
fn is_endless_number(literal: &str) -> bool {
    literal.len() > 1024 && literal.starts_with(|first: char| first.is_ascii_digit())
}
