//! From a tar file, compressed or not, to a stored layer.

use std::fs::File;
use std::io::{self, BufReader, Cursor, Read, Seek};

use prestage_model::{Context, Error, Result};
use prestage_sandbox::{LayerId, Layers};

const BLOCK: usize = 512;
const XZ_MEMORY_KIB: u32 = 1 << 20;

/// Names a file's layer as a registry would name the same bytes, so that the two share it.
pub(crate) fn identify(file: &File) -> io::Result<LayerId> {
    prestage_sandbox::digest(file).map(LayerId::of)
}

/// Unpacks a file unless its layer is stored already, and tells `on_read` how much of the file each read took.
pub(crate) fn store(
    layers: &Layers,
    id: &LayerId,
    mut file: &File,
    source: &str,
    on_read: impl FnMut(u64) + Send,
) -> Result<()> {
    if layers.contains(id) {
        return Ok(());
    }
    let opened = file.rewind().and_then(|()| peek(decompress(Watched { file, on_read })?));
    let (first, tar) = opened.or_fail("image.format", format_args!("read {source}"))?;
    if !starts_a_tar(&first) {
        return Err(Error::new("image.format", format!("{source} is not a tar file"))
            .hint("give a tar of a root file system, plain or compressed with gzip, xz or zstd"));
    }
    layers.unpack(id, tar).map_err(|error| Error { message: format!("{source}: {error}"), ..error })
}

fn decompress<'a>(file: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let (magic, file) = peek(BufReader::with_capacity(1 << 18, file))?;
    Ok(match magic.as_slice() {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Box::new(lzma_rust2::XzReader::new_mem_limit(file, true, XZ_MEMORY_KIB))
        }
        // A frame of data, or one to skip, with which parallel compressors begin.
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => {
            Box::new(zstd::Decoder::with_buffer(file)?)
        }
        _ => Box::new(file),
    })
}

type Peeked<R> = io::Chain<Cursor<Vec<u8>>, R>;

/// The first block, and a reader that still yields everything.
fn peek<R: Read>(mut reader: R) -> io::Result<(Vec<u8>, Peeked<R>)> {
    let mut first = Vec::new();
    reader.by_ref().take(BLOCK as u64).read_to_end(&mut first)?;
    Ok((first.clone(), Cursor::new(first).chain(reader)))
}

/// An empty layer is all zeros, or nothing at all.
fn starts_a_tar(block: &[u8]) -> bool {
    block.iter().all(|&byte| byte == 0) || (block.len() == BLOCK && tar::Header::from_byte_slice(block).cksum().is_ok())
}

struct Watched<'a, F> {
    file: &'a File,
    on_read: F,
}

impl<F: FnMut(u64)> Read for Watched<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.file.read(buffer).inspect(|&read| (self.on_read)(read as u64))
    }
}
