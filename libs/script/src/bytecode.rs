//! The test runtime as bytecode. Parsing it for each unit would take several times as long as a short unit does.

use std::sync::OnceLock;

use rquickjs::module::WriteOptions;
use rquickjs::{Ctx, Module, Object};

/// The runtime's object `Relaylab`, fresh in this context.
pub(crate) fn load_runtime<'js>(ctx: &Ctx<'js>) -> rquickjs::Result<Object<'js>> {
    static BYTECODE: OnceLock<Vec<u8>> = OnceLock::new();
    let module = match BYTECODE.get() {
        // SAFETY: this process's own QuickJS wrote the bytes, and they are never changed or freed.
        #[allow(unsafe_code)]
        Some(bytecode) => unsafe { Module::load(ctx.clone(), bytecode) }?,
        None => {
            let source = [relaylab_web::TEST_RUNTIME, "export default Relaylab;"].concat();
            let module = Module::declare(ctx.clone(), "relaylab-runtime.js", source)?;
            _ = BYTECODE.set(module.write(WriteOptions { strip_source: true, ..WriteOptions::default() })?);
            module
        }
    };
    let (module, evaluated) = module.eval()?;
    evaluated.finish::<()>()?;
    module.get("default")
}
