//! Every arrangement of profiles over the three levels, against every kind of choice.

use prestage_model::{Choice, Profile, Scope, StartedBy, resolve};

const LEVELS: [&str; 3] = ["acme/web/shop", "acme/web", "acme"];
const STARTERS: [StartedBy; 3] = [StartedBy::Person, StartedBy::Restart, StartedBy::Automation];

/// What one level can hold, and its default. `*` is the mark, and `-` means archived.
const TABLE: &[(&str, Option<&str>)] = &[
    ("", None),
    ("a", Some("a")),
    ("a*", Some("a")),
    ("a-", None),
    ("a*-", None),
    ("b", Some("b")),
    ("a b", None),
    ("a* b", Some("a")),
    ("a b*", Some("b")),
    ("a b-", Some("a")),
    ("a- b", Some("b")),
    ("a*- b", Some("b")),
    ("a- b*", Some("b")),
    ("a- b-", None),
    ("a b c", None),
    ("a b c*", Some("c")),
    ("a*- b c", None),
    ("a- b- c", Some("c")),
];

fn profiles(scope: &str, held: &str) -> Vec<Profile> {
    let profile = |word: &str| Profile {
        name: word[..1].parse().unwrap(),
        scope: scope.parse().unwrap(),
        revision: 1,
        marked: word.contains('*'),
        archived: word.contains('-'),
    };
    held.split_whitespace().map(profile).collect()
}

/// Calls `check` with each level's holdings, all of their profiles, and the full name of the default.
fn every_arrangement(check: impl Fn([&str; 3], &[Profile], Option<String>)) {
    for number in 0..TABLE.len().pow(3) {
        let rows = [0, 1, 2].map(|level| TABLE[number / TABLE.len().pow(level) % TABLE.len()]);
        let mut all = [profiles("acme/web/sibling", "a*"), profiles("other", "a*")].concat();
        all.extend(LEVELS.iter().zip(rows).flat_map(|(scope, (held, _))| profiles(scope, held)));
        let default = LEVELS.iter().zip(rows).find_map(|(scope, (_, name))| Some(format!("{scope}/{}", name?)));
        check(rows.map(|(held, _)| held), &all, default);
    }
}

fn chosen(all: &[Profile], choice: &Choice, by: StartedBy) -> Result<(Option<String>, bool), String> {
    let project: Scope = LEVELS[0].parse().unwrap();
    let resolution = resolve(&project, all, choice, by).map_err(|error| error.code)?;
    Ok((resolution.profile.map(|profile| profile.full_name()), resolution.fallback.is_some()))
}

#[test]
fn the_narrowest_level_with_a_default_wins_and_none_means_none() {
    every_arrangement(|held, all, default| {
        for by in STARTERS {
            assert_eq!(chosen(all, &Choice::Default, by), Ok((default.clone(), false)), "{held:?}");
            assert_eq!(chosen(all, &Choice::None, by), Ok((None, false)), "{held:?}");
        }
    });
}

#[test]
fn a_named_profile_runs_and_an_archived_one_is_refused_or_falls_back() {
    every_arrangement(|held, all, default| {
        for (wanted, levels) in [("A", &[0, 1, 2][..]), ("acme/web/a", &[1]), ("acme/web/sibling/a", &[])] {
            let a_at = |level: usize| held[level].split(' ').find(|word| word.starts_with('a'));
            let live = levels.iter().find(|level| a_at(**level).is_some_and(|word| !word.contains('-')));
            let exists = levels.iter().any(|level| a_at(*level).is_some());
            for by in STARTERS {
                let expected = match (live, by) {
                    (Some(level), _) => Ok((Some(format!("{}/a", LEVELS[*level])), false)),
                    (None, StartedBy::Person) if exists => Err("profile.archived".into()),
                    (None, StartedBy::Person) => Err("profile.unknown".into()),
                    (None, _) => Ok((default.clone(), true)),
                };
                assert_eq!(chosen(all, &Choice::Named(wanted.into()), by), expected, "{wanted} {held:?} {by:?}");
            }
        }
    });
}
