//! A WASI with nothing in it, for toolchains whose runtime imports one.
//!
//! Every function answers from its type alone: lists are empty, clocks read zero, and whatever can fail does. The
//! exceptions are that printing goes to the plugin's log, and that "random" bytes are as many as were asked for.

use prestage_model::Error;
use wasmtime::component::types::{ComponentFunc, ComponentItem};
use wasmtime::component::{Component, Linker, Resource, ResourceAny, ResourceType, Type, Val};
use wasmtime::{AsContextMut, StoreContextMut, bail};

use crate::guest::State;

const WRITE_BYTES: u64 = 4096;
const RANDOM_BYTES: u64 = 1 << 16;

pub(crate) fn offers(import: &str) -> bool {
    import.starts_with("wasi:") && import.contains("@0.2.")
}

pub(crate) fn link<T: 'static>(linker: &mut Linker<State<T>>, component: &Component) -> wasmtime::Result<()> {
    let engine = component.engine();
    for (interface, import) in component.component_type().imports(engine).filter(|(name, _)| offers(name)) {
        let ComponentItem::ComponentInstance(items) = import.ty else { continue };
        let mut instance = linker.instance(interface)?;
        for (name, item) in items.exports(engine) {
            match item.ty {
                ComponentItem::Resource(_) => instance.resource(name, ResourceType::host::<()>(), |_, _| Ok(()))?,
                ComponentItem::ComponentFunc(_) => {
                    let function = name.to_owned();
                    instance.func_new(name, move |store, shape, arguments, results| {
                        answer(store, &function, &shape, arguments, results)
                    })?;
                }
                _ => {}
            }
        }
    }
    Ok(())
}

fn answer<T>(
    mut store: StoreContextMut<State<T>>,
    function: &str,
    shape: &ComponentFunc,
    arguments: &[Val],
    results: &mut [Val],
) -> wasmtime::Result<()> {
    for argument in arguments {
        if let Val::Resource(handle) = argument {
            handle.resource_drop(&mut store)?;
        }
    }
    let done = Val::Result(Ok(None));
    let special = match (function.trim_start_matches("[method]"), arguments) {
        ("exit" | "exit-with-code", _) => return Err(Error::new("plugin.crash", "exited").into()),
        ("output-stream.check-write", _) => Some(Val::Result(Ok(Some(Box::new(Val::U64(WRITE_BYTES)))))),
        ("output-stream.write" | "output-stream.blocking-write-and-flush", [_, Val::List(bytes)]) => {
            let bytes = bytes.iter().filter_map(|byte| if let Val::U8(byte) = byte { Some(*byte) } else { None });
            store.data().log.write(&bytes.collect::<Vec<u8>>());
            Some(done)
        }
        ("output-stream.flush" | "output-stream.blocking-flush", _) => Some(done),
        ("pollable.ready", _) => Some(Val::Bool(true)),
        ("poll", [Val::List(waited_for)]) => Some(Val::List((0..).take(waited_for.len()).map(Val::U32).collect())),
        ("get-random-bytes" | "get-insecure-random-bytes", [Val::U64(length)]) => {
            Some(Val::List((0..RANDOM_BYTES.min(*length)).map(|place| Val::U8(place as u8)).collect()))
        }
        _ => None,
    };
    if let (Some(result), Some(of)) = (results.first_mut(), shape.results().next()) {
        *result = special.map_or_else(|| nothing(&mut store, &of), Ok)?;
    }
    Ok(())
}

/// The value of a type that says least.
fn nothing<T>(store: &mut StoreContextMut<T>, of: &Type) -> wasmtime::Result<Val> {
    let mut boxed = |of: Option<Type>| of.map(|of| nothing(store, &of).map(Box::new)).transpose();
    Ok(match of {
        Type::Bool => Val::Bool(false),
        Type::U8 => Val::U8(0),
        Type::U16 => Val::U16(0),
        Type::U32 => Val::U32(0),
        Type::U64 => Val::U64(0),
        Type::String => Val::String(String::new()),
        Type::List(_) => Val::List(Vec::new()),
        Type::Option(_) => Val::Option(None),
        Type::Flags(_) => Val::Flags(Vec::new()),
        Type::Result(result) => Val::Result(Err(boxed(result.err())?)),
        Type::Enum(cases) => {
            Val::Enum(cases.names().find(|name| name.starts_with("access")).unwrap_or_default().into())
        }
        Type::Variant(variant) => {
            let Some(case) = variant.cases().min_by_key(|case| case.ty.is_some()) else { bail!("an empty variant") };
            Val::Variant(case.name.into(), boxed(case.ty)?)
        }
        Type::Tuple(tuple) => Val::Tuple(tuple.types().map(|of| nothing(store, &of)).collect::<Result<_, _>>()?),
        Type::Record(record) => {
            let fields = record.fields().map(|field| Ok((field.name.into(), nothing(store, &field.ty)?)));
            Val::Record(fields.collect::<wasmtime::Result<_>>()?)
        }
        Type::Own(_) => {
            Val::Resource(ResourceAny::try_from_resource(Resource::<()>::new_own(0), store.as_context_mut())?)
        }
        _ => bail!("a call to a function that WASI 0.2 does not have"),
    })
}
