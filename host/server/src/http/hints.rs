//! The library's hints name the command line's flags. A client of the API is told the field in their place.

use prestage::Error;

use super::fields::Fields;

/// Changes only a flag for which the request has a field, and none inside a quoted command.
pub fn for_fields(error: Error, fields: &Fields) -> Error {
    let Some(hint) = error.way_out().filter(|hint| hint.contains("--")) else { return error };
    let names = fields.names();
    let (mut words, mut is_quoted) = (Vec::new(), false);
    for word in hint.split(' ') {
        let flag = word.trim_end_matches([',', ';', ')']);
        let field = flag.strip_prefix("--").filter(|_| !is_quoted).map(field_of).filter(|it| names.contains(it));
        words.push(field.map_or_else(|| word.into(), |field| word.replacen(flag, &format!("`{field}`"), 1)));
        is_quoted ^= word.matches('`').count() % 2 == 1;
    }
    error.hint(words.join(" "))
}

fn field_of(flag: &str) -> String {
    match flag {
        "ref" => "reference".into(),
        "repo" => "repository".into(),
        _ => flag.replace('-', "_"),
    }
}

#[cfg(test)]
mod tests {
    use prestage::launch::NewLaunch;

    use super::*;

    #[test]
    fn a_flag_becomes_the_field_that_the_request_has_for_it() {
        let served = |hint: &str| for_fields(Error::new("repo", "").hint(hint), &Fields::of::<NewLaunch>()).hint;
        assert_eq!(served("check --ref; or raise --memory").unwrap(), "check `reference`; or raise `memory`");
        assert_eq!(served("`prestage ls --scope a`, or --scope").unwrap(), "`prestage ls --scope a`, or `scope`");
        assert_eq!(served("raise the server's --rate").unwrap(), "raise the server's --rate");
    }
}
