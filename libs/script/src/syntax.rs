//! Finds syntax errors without running anything.

use rquickjs::{Context, Ctx, Runtime, Value, context::intrinsic, qjs};

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct SyntaxError {
    pub message: String,
    /// Counts from 1.
    pub line: usize,
    pub column: usize,
}

pub struct SyntaxChecker(Context);

impl Default for SyntaxChecker {
    fn default() -> Self {
        let context = Runtime::new()
            .and_then(|runtime| Context::custom::<(intrinsic::Eval, intrinsic::RegExpCompiler)>(&runtime));
        Self(context.expect("there is memory for an empty QuickJS context"))
    }
}

impl SyntaxChecker {
    pub fn check(&self, source: &str) -> Result<(), SyntaxError> {
        self.0.with(|ctx| {
            if compiles(&ctx, source) {
                return Ok(());
            }
            let exception = ctx.catch().into_exception();
            let message = exception.as_ref().and_then(|e| e.message()).unwrap_or_else(|| "cannot be compiled".into());
            let stack = exception.and_then(|e| e.stack()).unwrap_or_default();
            let mut position = stack.lines().next().unwrap_or_default().split(':').skip(1).map(str::parse);
            let mut next = || position.next().and_then(Result::ok).unwrap_or(1);
            Err(SyntaxError { message, line: next(), column: next() })
        })
    }
}

#[allow(unsafe_code, reason = "rquickjs has no safe way to compile a script without running it")]
fn compiles(ctx: &Ctx<'_>, source: &str) -> bool {
    let terminated = [source.as_bytes(), &[0]].concat();
    let flags = qjs::JS_EVAL_TYPE_GLOBAL | qjs::JS_EVAL_FLAG_COMPILE_ONLY;
    // SAFETY: the context is live and locked, the source has the NUL after its length that JS_Eval requires, and
    // `from_raw` takes over the one reference that JS_Eval returns.
    let _freed_on_drop = unsafe {
        let (context, text) = (ctx.as_raw().as_ptr(), terminated.as_ptr().cast());
        Value::from_raw(ctx.clone(), qjs::JS_Eval(context, text, source.len() as _, c"script".as_ptr(), flags as _))
    };
    !ctx.has_exception()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_have_a_line_and_nothing_is_run() {
        let checker = SyntaxChecker::default();
        assert_eq!(checker.check("\u{feff}while (true) { /a+/.test(`${1n}`); }\r\nasync () => {};"), Ok(()));
        assert_eq!(checker.check("var a;\r\n\r\nvar = 3;").unwrap_err().line, 3);
        assert_eq!(checker.check("'use strict';\nwith (a) {}").unwrap_err().line, 2);
    }
}
