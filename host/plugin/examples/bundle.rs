//! Turns built modules into the components and descriptions of plugins/dist; scripts/build-plugins runs it.

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

use prestage_plugin::{PluginHost, Settings, componentize};

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = env::args_os().skip(1).map(PathBuf::from);
    let dist = arguments.next().ok_or("usage: bundle DIST MODULE...")?;
    let cache = tempfile::tempdir()?;
    let host = PluginHost::new(cache.path().into());
    let mut files = Vec::new();
    for module in arguments {
        let component = componentize(&fs::read(&module)?)?;
        let plugin = host.prepare(&module.display().to_string(), &component, Settings::new())?;
        println!("{plugin}: {} bytes", component.len());
        let name = &plugin.manifest.name;
        files.push((format!("{name}.json"), (serde_json::to_string(&plugin)? + "\n").into_bytes()));
        files.push((format!("{name}.wasm"), component));
    }
    fs::remove_dir_all(&dist)?;
    fs::create_dir(&dist)?;
    Ok(files.into_iter().try_for_each(|(name, content)| fs::write(dist.join(name), content))?)
}
