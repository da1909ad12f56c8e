use prestage_model::handover::is_variable_name;

use super::fuzz;
use crate::variables::dotenv::parse;

const PIECES: [&str; 24] = [
    "A=",
    "\nB_1=",
    "\nKEY = ",
    "9",
    "=",
    "\n",
    "\n",
    "\r\n",
    "\r",
    " ",
    "\t",
    "export ",
    "\"",
    "\"",
    "'",
    "`",
    "#",
    " #",
    "${",
    "\\",
    "é",
    "\u{a0}",
    "\u{feff}",
    "tangerine-1",
];

#[test]
fn any_env_file_gives_usable_variables_or_an_error_that_repeats_none_of_it() {
    fuzz::cases(5000, |rng| {
        let mut file = format!("FIRST={}", fuzz::soup(rng, &PIECES, 16)).into_bytes();
        fuzz::damage(rng, &mut file);
        match parse(&file) {
            Ok((variables, _)) => {
                assert!(variables.iter().all(|it| is_variable_name(&it.name) && !it.value.contains('\0')))
            }
            Err(error) => assert!(!format!("{error:?}").contains("tangerine")),
        }
    });
}

#[test]
fn a_quoted_value_comes_back_as_it_was_written_however_the_file_is_saved() {
    fuzz::cases(5000, |rng| {
        let value = fuzz::soup(rng, &PIECES, 12);
        let quoted = value.replace('\\', r"\\").replace('"', "\\\"").replace('\r', r"\r");
        let (start, end) = (fuzz::pick(rng, &["", "\u{feff}", "export "]), fuzz::pick(rng, &["\n", "\r\n", "\r"]));
        let file = format!("{start}NAME=\"{quoted}\" # note\nLAST=1").replace('\n', end);
        let read: Vec<_> = parse(file.as_bytes()).unwrap().0.into_iter().map(|it| (it.name, it.value)).collect();
        assert_eq!(read, [("NAME".into(), value), ("LAST".into(), "1".into())]);
    });
}
