//! A stream through the bundled plugins.

use prestage_model::{EventKind, LeakVerdict};
use prestage_plugin::{Inspector, Plugin, PluginHost, PluginSet, Verdict};

use crate::support::{HOST, Transcript, github_token, shown};

const KEY_LINE: &str = "MIIEvQIBADANBgkqhkiG9w0BAQEFAASCBKcwggSjAgEAAoIBAQC7VJTUt9Us8cKj";

fn private_key(line_end: &str, body: &str) -> String {
    ["-----BEGIN PRIVATE KEY-----", body, body, "-----END PRIVATE KEY-----", ""].join(line_end)
}

#[test]
fn steps_and_redactions_are_the_same_wherever_the_stream_is_split() {
    let script = |token: &str, key, one, two| {
        format!("a\r\n{one}::step::One\r\n{}50%\rt={token} é\r{two}::step::Two\nno end", private_key("\r\n", key))
    };
    let output = script(&github_token(), KEY_LINE, "", "");
    let expected = script("***", "***", "<step One>", "<step Two>") + "\n";
    for split in 0..output.len() {
        let (before, after) = output.as_bytes().split_at(split);
        assert_eq!(Transcript::of(&PluginSet::bundled(), &[before, after], 0).text(), expected, "split at {split}");
    }
    let bytes: Vec<&[u8]> = output.as_bytes().chunks(1).collect();
    assert_eq!(Transcript::of(&PluginSet::bundled(), &bytes, 0).text(), expected);
}

#[test]
fn bytes_that_are_not_text_pass_unchanged_beside_a_redaction() {
    let output = [b"\xff\0\xe2\x82 ", github_token().as_bytes(), b" \xfe\n"].concat();
    assert_eq!(Transcript::of(&PluginSet::bundled(), &[&output], 0).text, b"\xff\0\xe2\x82 *** \xfe\n");
}

#[test]
fn a_parser_never_sees_what_a_policy_hid() {
    let output = format!("::group::Log in with {}\n::endgroup::\n", github_token());
    assert_eq!(
        shown(&PluginSet::bundled(), &output),
        "<step Log in with ***>::group::Log in with ***\n::endgroup::\n<end>"
    );
}

#[test]
fn a_finding_is_told_once_and_names_its_plugin() {
    let line = github_token() + "\n";
    let events = Transcript::of(&PluginSet::bundled(), &[line.as_bytes(); 3], 0).events;
    let (plugin, credential) = ("leaks".to_owned(), "github-token".into());
    let verdict = LeakVerdict::Redact;
    assert_eq!(events, [EventKind::CredentialFound { judged_by: plugin.clone(), plugin, credential, verdict }]);
}

#[test]
fn a_huge_line_is_cut_without_cutting_a_credential_and_the_next_step_is_seen() {
    for before_cut in [1, 10, 39] {
        let output = format!(
            "{}{} {}\n::step::Next\n",
            " ".repeat((64 << 10) - before_cut),
            github_token(),
            "x".repeat(1 << 20)
        );
        for size in [1000, output.len()] {
            let chunks: Vec<&[u8]> = output.as_bytes().chunks(size).collect();
            let text = Transcript::of(&PluginSet::bundled(), &chunks, 0).text();
            assert_eq!(text.trim_start(), "*** [rest of line left out]\n<step Next>::step::Next\n");
        }
    }
}

#[test]
fn a_partial_line_shows_only_while_no_policy_could_want_it() {
    let partial = |output: &str| {
        let mut inspector = Inspector::new(&HOST, &PluginSet::bundled()).unwrap();
        inspector.push(output.as_bytes(), &mut |_| {});
        String::from_utf8_lossy(inspector.partial()).into_owned()
    };
    assert_eq!(partial("done\nProceed? "), "Proceed? ");
    assert_eq!(partial("token ghp_a1B2"), "");
    assert_eq!(partial("fetch https://ci:hunter2"), "");
    assert_eq!(partial("-----BEGIN PRIVATE KEY-----\nMIIEvQ"), "");
}

#[test]
fn output_that_wakes_no_plugin_loads_none() {
    let cache = tempfile::tempdir().unwrap();
    let mut inspector = Inspector::new(&PluginHost::new(cache.path().into()), &PluginSet::bundled()).unwrap();
    inspector.push(b"added 12 packages\n", &mut |_| {});
    inspector.finish(&prestage_model::Outcome::Exited { code: 0 }, &mut |_| {});
    assert_eq!(inspector.judge_handover("PORT", "3000", &[]).verdict, Verdict::Allow);
    assert_eq!(cache.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_flood_of_annotations_is_bounded_and_steps_still_count() {
    let output = "::warning::again\n".repeat(5000) + "::step::Last\n";
    let transcript = Transcript::of(&PluginSet::bundled(), &[output.as_bytes()], 0);
    assert_eq!(transcript.events.len(), 201);
    assert!(transcript.text().contains("<step Last>"));
}

#[test]
fn the_default_policy_judges_files_and_hand_over_for_known_secrets_only() {
    let mut inspector = Inspector::new(&HOST, &PluginSet::bundled()).unwrap();
    assert!(inspector.file_needles().is_empty());
    assert_eq!(inspector.judge_file("/app/test.key", &private_key("\n", KEY_LINE), &[]).verdict, Verdict::Allow);
    assert_eq!(inspector.judge_handover("TOKEN", &github_token(), &[]).verdict, Verdict::Allow);
    assert_eq!(inspector.judge_handover("TOKEN", "***", &["NPM_TOKEN"]).verdict, Verdict::Refuse);
    assert_eq!(inspector.judge_file("/app/.npmrc", "***", &["NPM_TOKEN"]).verdict, Verdict::Stop);
}

#[test]
fn the_strict_policy_also_judges_them_for_unknown_credentials() {
    let mut plugins = PluginSet::bundled();
    plugins.add(Plugin::bundled().find(|(plugin, _)| plugin.manifest.name == "strict-leaks").unwrap().0.clone());
    let mut inspector = Inspector::new(&HOST, &plugins).unwrap();
    let key = private_key("\n", KEY_LINE);
    let refused = inspector.judge_handover("TOKEN", &github_token(), &[]);
    assert_eq!((refused.verdict, refused.plugin.as_str()), (Verdict::Refuse, "strict-leaks"));
    assert_eq!(inspector.judge_file("/app/deploy.key", &key, &[]).verdict, Verdict::Stop);
    assert_eq!(inspector.judge_file("/app/node_modules/a/test.key", &key, &[]).verdict, Verdict::Allow);
    assert_eq!(inspector.judge_handover("DB", "postgres://app:app@localhost/app", &[]).verdict, Verdict::Allow);
}
