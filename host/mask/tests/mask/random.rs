//! Seeded comparisons with a masker too simple to be wrong.

use base64::Engine;
use fastrand::Rng;

use crate::{mask_writes, secrets};

fn text(rng: &mut Rng, alphabet: &str, length: usize) -> String {
    (0..length).map(|_| char::from(*rng.choice(alphabet.as_bytes()).unwrap())).collect()
}

fn writes<'a>(rng: &mut Rng, mut text: &'a [u8]) -> Vec<&'a [u8]> {
    let longest = *rng.choice(&[1, 9, 200, 5000]).unwrap();
    std::iter::from_fn(|| text.split_off(..rng.usize(1..=longest).min(text.len().max(1)))).collect()
}

fn mask_slowly(values: &[String], text: &str) -> String {
    let (mut shown, mut hidden_until) = (String::new(), 0);
    for (at, c) in text.char_indices() {
        let end = values.iter().filter(|value| text[at..].starts_with(*value)).map(|value| at + value.len()).max();
        if at >= hidden_until {
            shown.extend(end.map_or(vec![c], |_| vec!['*'; 3]));
        }
        hidden_until = hidden_until.max(end.unwrap_or(0));
    }
    shown
}

#[test]
fn no_split_or_overlap_gets_through() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        // So few letters make secrets overlap each other and themselves.
        let alphabet = *rng.choice(&["qz", "qzj", "qzjkvw"]).unwrap();
        let shortest = rng.usize(1..40);
        let lengths: Vec<usize> = (0..rng.usize(1..5)).map(|_| shortest + rng.usize(0..12)).collect();
        let values: Vec<String> = lengths.into_iter().map(|length| text(rng, alphabet, length)).collect();
        let mut printed = String::new();
        for _ in 0..rng.usize(1..25) {
            let (value, length) = (rng.choice(&values).unwrap(), rng.usize(0..90));
            match rng.u8(0..5) {
                0 => printed += &value[..rng.usize(..value.len())],
                1 => printed += &value[rng.usize(..value.len())..],
                2 => printed += &text(rng, " .:", length),
                _ => printed += value,
            }
        }
        let shown = mask_writes(&secrets(&values), writes(rng, printed.as_bytes()));
        assert_eq!(shown, mask_slowly(&values, &printed), "seed {seed}");
    }
}

#[test]
fn no_colour_code_or_line_break_gets_a_secret_through() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let length = rng.usize(8..120);
        let value = text(rng, "abcdefghijklmnopqrstuvwxyzKLM0123456789", length);
        let mut printed = value.clone();
        let mut expected = 3;
        if rng.bool() {
            let mut places: Vec<usize> = (0..rng.usize(1..4)).map(|_| rng.usize(1..length)).collect();
            places.sort();
            places.iter().rev().for_each(|&at| printed.insert_str(at, "\x1b[01;31m\x1b[K"));
        } else {
            let before = rng.usize(0..90);
            let encoded = base64::prelude::BASE64_STANDARD.encode(format!("{}{value}\0\0\0", "\0".repeat(before)));
            let lines: Vec<&[u8]> = encoded.as_bytes().chunks(*rng.choice(&[60, 64, 76]).unwrap()).collect();
            printed =
                String::from_utf8(lines.join(rng.choice(["\n", "\r\n", "\n      "]).unwrap().as_bytes())).unwrap();
            // A character at either end may share its bits with a neighbour.
            expected += 2;
        }
        let printed = format!("{}{printed}{}", " ".repeat(rng.usize(0..200)), " ".repeat(rng.usize(0..200)));
        let shown = mask_writes(&secrets(&[value]), writes(rng, printed.as_bytes()));
        let left = shown.chars().filter(|c| !c.is_whitespace() && !"A=".contains(*c)).count();
        assert!(shown.contains("***") && left <= expected, "seed {seed}: {shown:?}");
    }
}
