//! The codecs of snapshots: none, gzip, and the block format of snappy-java.

use std::io::{self, Read, Write};
use std::path::Path;

use byteorder::{BigEndian, ReadBytesExt};
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;

use crate::config::Compression;

/// The magic, then the format's version and the oldest compatible one.
const SNAPPY_HEADER: &[u8; 16] = b"\x82SNAPPY\0\0\0\0\x01\0\0\0\x01";
const SNAPPY_BLOCK: usize = 32 * 1024;
/// Far above any block that ZooKeeper writes, and low enough to refuse a damaged length.
const MAX_SNAPPY_BLOCK: usize = 16 << 20;

pub fn suffix(compression: Compression) -> &'static str {
    match compression {
        Compression::None => "",
        Compression::Gzip => ".gz",
        Compression::Snappy => ".snappy",
    }
}

/// Decodes a file as its name says.
pub fn decoder(path: &Path, file: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
    match path.extension().and_then(|extension| extension.to_str()) {
        Some("gz") => Box::new(MultiGzDecoder::new(file)),
        Some("snappy") => {
            Box::new(SnappyDecoder { source: io::BufReader::new(file), block: Default::default() })
        }
        _ => file,
    }
}

struct SnappyDecoder {
    source: io::BufReader<Box<dyn Read + Send>>,
    block: io::Cursor<Vec<u8>>,
}

impl Read for SnappyDecoder {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        use io::BufRead;
        while self.block.fill_buf()?.is_empty() && !self.source.fill_buf()?.is_empty() {
            let length = self.source.read_u32::<BigEndian>()?;
            // The header may come again between blocks.
            if SNAPPY_HEADER.starts_with(&length.to_be_bytes()) {
                self.source.read_exact(&mut [0; SNAPPY_HEADER.len() - 4])?;
                continue;
            }
            let plausible = |length: usize| {
                let too_long =
                    || io::Error::new(io::ErrorKind::InvalidData, "a snappy block is too long");
                Some(length).filter(|&length| length <= MAX_SNAPPY_BLOCK).ok_or_else(too_long)
            };
            let mut packed = vec![0; plausible(length as usize)?];
            self.source.read_exact(&mut packed)?;
            let invalid = |error| io::Error::new(io::ErrorKind::InvalidData, error);
            plausible(snap::raw::decompress_len(&packed).map_err(invalid)?)?;
            self.block = io::Cursor::new(
                snap::raw::Decoder::new().decompress_vec(&packed).map_err(invalid)?,
            );
        }
        self.block.read(out)
    }
}

pub enum Encoder {
    Plain,
    Gzip(Box<GzEncoder<Vec<u8>>>),
    Snappy { encoder: Box<snap::raw::Encoder>, started: bool },
}

impl Encoder {
    pub fn new(compression: Compression) -> Self {
        match compression {
            Compression::None => Self::Plain,
            Compression::Gzip => {
                Self::Gzip(Box::new(GzEncoder::new(Vec::new(), flate2::Compression::new(2))))
            }
            Compression::Snappy => {
                Self::Snappy { encoder: Box::new(snap::raw::Encoder::new()), started: false }
            }
        }
    }

    /// Replaces the next stretch of a snapshot with what is ready to be written.
    pub fn encode(&mut self, bytes: &mut Vec<u8>, is_last: bool) -> io::Result<()> {
        match self {
            Self::Plain => {}
            Self::Gzip(encoder) => {
                encoder.write_all(bytes)?;
                if is_last {
                    encoder.try_finish()?;
                }
                bytes.clear();
                bytes.append(encoder.get_mut());
            }
            Self::Snappy { encoder, started } => {
                let mut out = if std::mem::replace(started, true) {
                    Vec::new()
                } else {
                    SNAPPY_HEADER.to_vec()
                };
                for block in bytes.chunks(SNAPPY_BLOCK) {
                    let packed = encoder.compress_vec(block)?;
                    out.extend((packed.len() as u32).to_be_bytes());
                    out.extend(packed);
                }
                *bytes = out;
            }
        }
        Ok(())
    }
}
