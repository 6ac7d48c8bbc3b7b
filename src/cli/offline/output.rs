//! Standard output and the progress bar. Text from files never reaches a terminal as it is.

use std::fmt::{self, Display, Write as _};
use std::io::{self, BufWriter, ErrorKind, IsTerminal, StdoutLock, Write};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::Serialize;

use crate::config::Config;
use crate::storage::{Directory, OsDisk};

#[derive(clap::Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

pub struct Output {
    stream: BufWriter<StdoutLock<'static>>,
    format: Format,
}

impl Output {
    pub fn new(format: Format) -> Self {
        Self { stream: BufWriter::with_capacity(64 << 10, io::stdout().lock()), format }
    }

    /// Prints the value's text or its JSON, and ends the line.
    pub fn print(&mut self, value: &(impl Display + Serialize)) -> io::Result<()> {
        if self.format.json {
            value
                .serialize(&mut serde_json::Serializer::with_formatter(&mut self.stream, Ascii))?;
        } else {
            write!(self.stream, "{value}")?;
        }
        self.stream.write_all(b"\n")
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.stream.flush()
    }
}

/// Prints a command's one result. A reader that leaves early does not change the exit status.
pub fn report(format: Format, value: &(impl Display + Serialize)) -> anyhow::Result<()> {
    let mut output = Output::new(format);
    allow_closed_pipe(output.print(value).and_then(|()| output.flush()).map_err(Into::into))
}

pub fn allow_closed_pipe(outcome: anyhow::Result<()>) -> anyhow::Result<()> {
    outcome.or_else(|error| match error.downcast_ref::<io::Error>().map(io::Error::kind) {
        Some(ErrorKind::BrokenPipe) => Ok(()),
        _ => Err(error),
    })
}

/// Plain JSON lets through the 8-bit controls and those that reorder text.
struct Ascii;

impl serde_json::ser::Formatter for Ascii {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        if text.bytes().all(|byte| byte <= b'~') {
            return out.write_all(text.as_bytes());
        }
        text.encode_utf16().try_for_each(|unit| match u8::try_from(unit) {
            Ok(byte @ ..=b'~') => out.write_all(&[byte]),
            _ => write!(out, "\\u{unit:04x}"),
        })
    }
}

/// Shows a message or a file's name with whatever is not printable escaped.
pub struct Printable<T>(pub T);

impl<T: Display> Display for Printable<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.to_string().chars().try_for_each(|character| match character {
            ' '..='~' => f.write_char(character),
            _ => character.escape_debug().fmt(f),
        })
    }
}

pub fn write_lines(f: &mut fmt::Formatter<'_>, label: &str, lines: &[impl Display]) -> fmt::Result {
    lines.iter().try_for_each(|line| writeln!(f, "{label}{}", Printable(line)))
}

/// A bar on standard error, if that is a terminal. It goes when its last handle does.
pub fn progress(bytes: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("Reading {wide_bar} {percent:>3}% {eta:>4}");
    ProgressBar::new(bytes)
        .with_style(style.expect("the template is valid"))
        .with_finish(ProgressFinish::AndClear)
}

/// A listing on the terminal shows its own progress, and a bar would cut into its lines.
pub fn progress_beside_listing(bytes: u64) -> ProgressBar {
    if io::stdout().is_terminal() { ProgressBar::hidden() } else { progress(bytes) }
}

/// Makes the bar follow the bytes that are read.
pub fn watched(directory: Directory, bar: &ProgressBar) -> Directory {
    let bar = bar.clone();
    directory.tapped(move |source| Box::new(bar.wrap_read(source)))
}

/// A bar for work that reads all of a directory about once.
pub fn with_progress(directory: Directory) -> Arc<Directory> {
    let bar = progress(directory.reading_estimates().unwrap_or_default().0);
    Arc::new(watched(directory, &bar))
}

pub fn watched_on_disk(config: &Config, bar: &ProgressBar) -> Directory {
    watched(Directory::new(Arc::new(OsDisk), config), bar)
}

pub fn counted(count: impl Display, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
