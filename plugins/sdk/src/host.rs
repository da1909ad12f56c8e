//! The host's functions, with stand-ins for native tests.

use std::any::Any;
use std::cell::RefCell;
use std::marker::PhantomData;

#[cfg(target_arch = "wasm32")]
use crate::bindings::prestage::plugin::host as imports;

#[cfg(not(target_arch = "wasm32"))]
mod imports {
    use std::cell::RefCell;
    use std::collections::BTreeMap;

    thread_local!(pub static SETTINGS: RefCell<BTreeMap<String, String>> = RefCell::default());

    pub fn setting(name: &str) -> Option<String> {
        SETTINGS.with_borrow(|settings| settings.get(name).cloned())
    }

    pub fn log(message: &str) {
        eprintln!("{message}");
    }
}

/// The value of a setting that [`export!`](crate::export) declares.
///
/// # Panics
/// If it declares none of that name.
pub fn setting(name: &str) -> String {
    imports::setting(name).unwrap_or_else(|| panic!("there is no setting `{name}`"))
}

/// Gives a setting its value in a native test, where defaults do not apply.
#[cfg(not(target_arch = "wasm32"))]
pub fn set_setting(name: &str, value: &str) {
    imports::SETTINGS.with_borrow_mut(|settings| settings.insert(name.into(), value.into()));
}

/// Tells the plugin's author something; `prestage plugin test` shows it.
pub fn log(message: impl AsRef<str>) {
    imports::log(message.as_ref());
}

/// Sends a panic's message to the host, which would otherwise see only a trap.
pub fn report_panics() {
    #[cfg(target_arch = "wasm32")]
    std::panic::set_hook(Box::new(|panic| log(panic.to_string())));
}

/// Adapts a plugin's type to the generated interfaces.
pub struct Exported<P>(PhantomData<P>);

impl<P: Default + 'static> Exported<P> {
    /// Runs one call of the host on the instance's only value of the plugin's type.
    pub(crate) fn with<R>(call: impl FnOnce(&mut P) -> R) -> R {
        thread_local!(static PLUGIN: RefCell<Option<Box<dyn Any>>> = const { RefCell::new(None) });
        PLUGIN.with_borrow_mut(|slot| {
            let plugin = slot.get_or_insert_with(|| {
                report_panics();
                Box::new(P::default())
            });
            call(plugin.downcast_mut().expect("a component exports one type"))
        })
    }
}

/// The lines of a batch, with their places in it.
pub(crate) fn numbered(lines: &str) -> impl Iterator<Item = (u32, &str)> {
    (0..).zip(lines.split_terminator('\n'))
}
