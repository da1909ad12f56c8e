use std::io::{IsTerminal, Write};
use std::path::Path;

use prestage::model::{Context, Name, Scope};
use prestage::profiles::{EditProfile, ProfileChanges, SavedProfile, ShowProfile, read_script};
use prestage::{Error, Launcher, Result};

const CODE: &str = "profile.editor";

/// Opens a profile's script in the user's editor and saves it. A draft that cannot be saved is kept.
pub async fn edit(launcher: &Launcher, scope: Scope, name: Name) -> Result<SavedProfile> {
    let show = ShowProfile { scope: scope.clone(), name: name.to_string(), revision: None, inherited: false };
    let shown = launcher.run(show).await?;
    let original = shown.content.settings.setup.script;
    let draft = tempfile::Builder::new().prefix(&format!("{name}-")).suffix(".sh").tempfile();
    let draft = draft.and_then(|mut file| file.write_all(original.as_bytes()).map(|()| file.into_temp_path()));
    let mut draft = draft.or_fail(CODE, "write a draft of the script")?;

    let retry = format!("prestage profile edit {name} --scope {scope} --script {}", draft.display());
    let save = async {
        run_editor(&draft)?;
        let script = read_script(&draft)?;
        let changes = ProfileChanges { script: Some(script), ..ProfileChanges::default() };
        launcher.run(EditProfile { scope, name, changes, default: None, based_on: Some(shown.latest_revision) }).await
    };
    save.await.map_err(|error| {
        if std::fs::read(&draft).is_ok_and(|text| text == original.as_bytes() || text.trim_ascii().is_empty()) {
            return error;
        }
        draft.disable_cleanup(true);
        let earlier = error.hint.as_ref().map_or(String::new(), |hint| format!("{hint}; "));
        error.hint(format!("{earlier}your draft is kept, and `{retry}` saves it"))
    })
}

fn run_editor(file: &Path) -> Result<()> {
    let chosen = ["EDITOR", "VISUAL"].iter().find_map(|name| std::env::var(name).ok().filter(|it| !it.is_empty()));
    let hint = "set EDITOR, or give the changes as flags, such as --script FILE";
    let editor = chosen.or_else(|| std::io::stdin().is_terminal().then(|| "vi".into()));
    let editor = editor.ok_or_else(|| Error::new(CODE, "there is no terminal to edit in").hint(hint))?;
    // As in git, the variable is a shell command that may have arguments.
    let mut command = std::process::Command::new("/bin/sh");
    let status = command.arg("-c").arg(format!("{editor} \"$@\"")).arg("sh").arg(file).status();
    match status.or_fail(CODE, format_args!("run {editor}"))? {
        status if status.success() => Ok(()),
        status => Err(Error::new(CODE, format!("`{editor}` failed ({status}), so nothing was saved")).hint(hint)),
    }
}
