//! What a plugin may import, and what it gets.

use prestage_model::{Error, Result};
use wasmtime::StoreContextMut;
use wasmtime::component::{Component, InstancePre, Linker};

use crate::guest::State;
use crate::wasi;

const PACKAGE: &str = "prestage:plugin/";
const INTERFACES: &[&str] = &["host", "triggers", "repository", "findings"];
const HOST: &str = "prestage:plugin/host@0.1.0";
/// Within one minor version the package only gains interfaces.
const VERSION: &str = "0.1";

/// The names of all that a component imports.
pub(crate) fn names(component: &Component) -> Vec<String> {
    component.component_type().imports(component.engine()).map(|(name, _)| name.into()).collect()
}

/// Refuses a component that is for another version of the package, or that imports what no plugin gets.
pub(crate) fn check(component: &Component, label: &str) -> Result<()> {
    let (engine, shape) = (component.engine(), component.component_type());
    for (name, _) in shape.imports(engine).chain(shape.exports(engine)) {
        if let Some((_, version)) = ours(name)
            && version.rsplit_once('.').is_none_or(|(minor, _)| minor != VERSION)
        {
            let message = format!("plugin {label} is for prestage:plugin@{version}, and this Prestage has {VERSION}");
            return Err(Error::new("plugin.version", message).hint(
                "upgrade Prestage, or build the plugin against the WIT files that `prestage plugin new` writes",
            ));
        }
    }
    let offered = |name: &str| wasi::offers(name) || ours(name).is_some_and(|(name, _)| INTERFACES.contains(&name));
    match shape.imports(engine).find(|(name, _)| !offered(name)) {
        Some((name, _)) => {
            Err(Error::new("plugin.import", format!("plugin {label} imports `{name}`, which no plugin gets"))
                .hint("a plugin may import only the interfaces of its worlds, and WASI 0.2, which is empty"))
        }
        None => Ok(()),
    }
}

/// The interface and version in a name from our package.
fn ours(name: &str) -> Option<(&str, &str)> {
    name.strip_prefix(PACKAGE)?.split_once('@')
}

pub(crate) fn resolve<T: 'static>(
    component: &Component,
    label: &str,
    link_world: fn(&mut Linker<State<T>>) -> wasmtime::Result<()>,
) -> Result<InstancePre<State<T>>> {
    let link = || {
        let mut linker = Linker::new(component.engine());
        wasi::link(&mut linker, component)?;
        let mut host = linker.instance(HOST)?;
        host.func_wrap("setting", |store: StoreContextMut<State<T>>, (name,): (String,)| {
            Ok((store.data().settings.get(&name).cloned(),))
        })?;
        host.func_wrap("log", |store: StoreContextMut<State<T>>, (message,): (String,)| {
            store.data().log.write((message + "\n").as_bytes());
            Ok(())
        })?;
        link_world(&mut linker)?;
        // A component that is also a detector cannot read the repository while it runs as a parser or a policy.
        linker.define_unknown_imports_as_traps(component)?;
        linker.instantiate_pre(component)
    };
    link().map_err(|cause| mismatch(label, &cause))
}

/// The error for an import or export that has the right name and the wrong shape.
pub(crate) fn mismatch(label: &str, cause: &wasmtime::Error) -> Error {
    Error::new("plugin.interface", format!("plugin {label} does not fit prestage:plugin@{VERSION}: {cause:#}"))
        .hint("build it against the WIT files that `prestage plugin new` writes")
}
