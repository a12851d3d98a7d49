//! Standard output and error, and keeping other people's text from steering the terminal.

use std::{
    borrow::Cow,
    fmt::Display,
    io::{self, BufWriter, IsTerminal, Write},
    time::Duration,
};

use anyhow::Result;
use indicatif::{HumanCount, ProgressBar};
use tokio::task::JoinHandle;
use tracing_subscriber::{
    filter::{LevelFilter, Targets},
    prelude::*,
};

/// The reader of standard output has gone, as `head` does. That is no failure.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub(crate) struct Closed;

/// Buffered standard output, which fails with [`Closed`] where `println!` would panic.
pub(crate) struct Stdout(BufWriter<io::Stdout>);

impl Stdout {
    pub(crate) fn new() -> Self {
        Self(BufWriter::with_capacity(64 * 1024, io::stdout()))
    }

    /// Writes bytes that the caller has made safe.
    pub(crate) fn write(&mut self, bytes: impl AsRef<[u8]>) -> Result<()> {
        self.0.write_all(bytes.as_ref()).map_err(write_failed)
    }

    pub(crate) fn line(&mut self, text: &str) -> Result<()> {
        self.write(escaped(text).as_bytes())?;
        self.write("\n")
    }

    pub(crate) fn flush(&mut self) -> Result<()> {
        self.0.flush().map_err(write_failed)
    }
}

fn write_failed(error: io::Error) -> anyhow::Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Closed.into(),
        _ => anyhow::Error::new(error).context("cannot write the output"),
    }
}

/// Prints lines on standard output, at once.
pub(crate) fn say(text: impl Display) -> Result<()> {
    let mut out = Stdout::new();
    let text = text.to_string();
    text.split('\n').try_for_each(|line| out.line(line))?;
    out.flush()
}

/// Prints lines on standard error. If that fails, there is nobody left to tell.
pub(crate) fn note(text: impl Display) {
    for line in text.to_string().split('\n') {
        let _ = writeln!(io::stderr(), "{}", escaped(line));
    }
}

/// Passes on what the server says of deprecated kinds, which the library logs.
pub(crate) fn show_server_warnings() {
    let layer = tracing_subscriber::fmt::layer()
        .without_time()
        .with_target(false)
        .with_ansi(false)
        .log_internal_errors(false)
        .with_writer(io::stderr);
    let of_requests = Targets::new().with_target("trimtab::api", LevelFilter::WARN);
    let _ = tracing_subscriber::registry()
        .with(layer)
        .with(of_requests)
        .try_init();
}

/// Control characters, and those that break a line, reorder it or are not text at all.
pub(crate) fn is_unprintable(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// The text with each unprintable character spelled out, as `\n` or `\u{1b}`.
pub(crate) fn escaped(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match is_unprintable(c) {
            true => safe.extend(c.escape_default()),
            false => safe.push(c),
        }
    }
    safe.into()
}

/// A running count on standard error, if that is a terminal and the wait is long. Dropping erases it.
pub(crate) struct Progress(Option<(ProgressBar, JoinHandle<()>)>);

impl Progress {
    pub(crate) fn hidden() -> Self {
        Self(None)
    }

    pub(crate) fn start(what: &str, count: impl Fn() -> usize + Send + 'static) -> Self {
        if !io::stderr().is_terminal() {
            return Self::hidden();
        }
        let (bar, what) = (ProgressBar::new_spinner(), escaped(what).into_owned());
        let drawn = bar.clone();
        let task = tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(500)).await;
            loop {
                drawn.set_message(format!("Loading {what}: {}", HumanCount(count() as u64)));
                drawn.tick();
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        });
        Self(Some((bar, task)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((bar, task)) = &self.0 {
            task.abort();
            bar.finish_and_clear();
        }
    }
}
