use std::io::{self, BufRead, BufReader, Read, Seek};

use sha2::{Digest, Sha256};

/// The name that a registry gives a file's bytes. It reads the whole file, and rewinds it.
pub fn digest(mut file: impl Read + Seek) -> io::Result<String> {
    file.rewind()?;
    let (mut hash, mut reader) = (Sha256::new(), BufReader::with_capacity(1 << 20, &mut file));
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hash.update(chunk);
        let read = chunk.len();
        reader.consume(read);
    }
    file.rewind().map(|()| format!("sha256:{}", hex::encode(hash.finalize())))
}
