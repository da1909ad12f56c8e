//! The masker's promises, through its public interface.

mod printed;
mod random;
mod search;
mod stream;

use prestage_mask::Secrets;

const SECRET: &str = "tangerine-90417x";

fn secrets<V: AsRef<[u8]>>(values: &[V]) -> Secrets {
    Secrets::new(values.iter().enumerate().map(|(number, value)| (format!("S{number}"), value)))
}

fn mask_writes<'a>(secrets: &Secrets, writes: impl IntoIterator<Item = &'a [u8]>) -> String {
    let (mut masker, mut shown) = (secrets.masker(), Vec::new());
    writes.into_iter().for_each(|write| masker.push(write, &mut shown));
    masker.finish(&mut shown);
    String::from_utf8_lossy(&shown).into_owned()
}

/// Masks a text whole, at every split point, byte by byte and amid other text, all of which must agree.
fn mask(values: &[&str], text: &str) -> String {
    let (secrets, bytes) = (secrets(values), text.as_bytes());
    let whole = secrets.mask_str(text);
    for at in 0..bytes.len() {
        assert_eq!(mask_writes(&secrets, [&bytes[..at], &bytes[at..]]), whole, "split at {at} of {text:?}");
    }
    assert_eq!(mask_writes(&secrets, bytes.chunks(1)), whole);
    for width in 100..120 {
        let filler = ".".repeat(width);
        assert_eq!(secrets.mask_str(&format!("{filler}{text}{filler}")), format!("{filler}{whole}{filler}"));
    }
    whole
}
