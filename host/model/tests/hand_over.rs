//! Random hand-over files.

#[path = "../../../tests/fuzz/mod.rs"]
mod fuzz;

use prestage_model::handover::{Line, is_variable_name, parse_env, parse_path};

const PIECES: [&str; 24] = [
    "A", "B_1", "9", "=", "=", "<<", "END", "\nEND\n", "\n", "\n", "\r\n", "\r", " ", "\t", "export ", "\"", "'", "#",
    "$", "\\", ":", "/opt", "é", "\u{feff}",
];

/// The search for secrets relies on these spans.
fn expect_true_places<T>(lines: &[Line<T>], file: &[u8]) {
    let mut end = 0;
    for Line { number, span, .. } in lines {
        assert!(end <= span.start && span.start < span.end && span.end <= file.len());
        assert_eq!(*number, 1 + file[..span.start].iter().filter(|byte| **byte == b'\n').count());
        end = span.end;
    }
}

#[test]
fn whatever_is_accepted_can_be_given_to_a_program_and_comes_from_its_own_span() {
    fuzz::cases(5000, |rng| {
        let mut file = fuzz::soup(rng, &PIECES, 30).into_bytes();
        fuzz::damage(rng, &mut file);
        let (variables, folders) = (parse_env(&file), parse_path(&file));
        expect_true_places(&variables, &file);
        expect_true_places(&folders, &file);
        for Line { span, value, .. } in variables {
            let Ok((name, value)) = value else { continue };
            let source = String::from_utf8_lossy(&file[span]);
            assert!(is_variable_name(&name) && !value.contains('\0'));
            assert!(value.split('\n').chain([name.as_str()]).all(|part| source.contains(part)));
        }
        for folder in folders.into_iter().filter_map(|line| line.value.ok()) {
            assert!(!folder.is_empty() && !folder.contains([':', '\0', '\n', '\r']));
        }
    });
}

#[test]
fn a_value_comes_back_as_it_was_written_with_either_line_end() {
    fuzz::cases(5000, |rng| {
        let value = fuzz::soup(rng, &PIECES, 12).replace(['\r', '\u{feff}'], "");
        let entry =
            if value.contains('\n') || rng.bool() { format!("<<STOP\n{value}\nSTOP") } else { format!("={value}") };
        let file = format!("NAME{entry}\nLAST=1\n").replace('\n', fuzz::pick(rng, &["\n", "\r\n"]));
        let read: Vec<_> = parse_env(file.as_bytes()).into_iter().map(|line| line.value.unwrap()).collect();
        assert_eq!(read, [("NAME".into(), value), ("LAST".into(), "1".into())]);
    });
}
