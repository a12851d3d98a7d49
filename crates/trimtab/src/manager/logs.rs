//! Writing `tracing` events to standard error.

use std::{
    backtrace::{Backtrace, BacktraceStatus},
    io::{IsTerminal, stderr},
    panic,
};

use tracing::Level;
use tracing_subscriber::{EnvFilter, filter::LevelFilter};

use crate::{Error, Result};

/// How log lines are written.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum LogFormat {
    /// For people.
    #[default]
    #[value(alias = "console")]
    Text,
    /// One JSON object a line, panics included.
    Json,
}

/// Logs to standard error, unless the program has already set a global subscriber.
///
/// `level` is a level, a filter such as `info,trimtab::cache=debug`, or a verbosity as Go's zap
/// takes it.
pub fn init_logs(format: LogFormat, level: &str) -> Result<()> {
    let directives = match (level.trim(), level.trim().parse::<u32>()) {
        ("panic", _) => "error",
        (_, Ok(0)) => "info",
        (_, Ok(1)) => "debug",
        (_, Ok(_)) => "trace",
        (directives, Err(_)) => directives,
    };
    let refuse = |why: String| Error::setup(format!("the log level {level:?} is not valid: {why}"));
    // A lone word would be read as a module's name, and so a typo would silence every log.
    if !directives.is_empty() && !directives.contains(['=', ',', ':']) {
        directives
            .parse::<LevelFilter>()
            .map_err(|error| refuse(error.to_string()))?;
    }
    let filter = EnvFilter::builder()
        .with_default_directive(LevelFilter::INFO.into())
        .parse(directives);
    let filter = filter.map_err(|error| refuse(error.to_string()))?;
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr);
    // This fails only where a subscriber is set, and that one is to stay.
    let _ = match format {
        LogFormat::Text => logs.with_ansi(stderr().is_terminal()).try_init(),
        LogFormat::Json => (logs.json().flatten_event(true).try_init()).map(|()| log_panics()),
    };
    Ok(())
}

/// The standard report of a panic is plain text, which a collector of JSON lines may drop.
fn log_panics() {
    let standard = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !tracing::enabled!(Level::ERROR) {
            return standard(panic);
        }
        let backtrace = Backtrace::capture();
        let is_captured = backtrace.status() == BacktraceStatus::Captured;
        tracing::error!(
            location = panic.location().map(display),
            backtrace = is_captured.then_some(display(&backtrace)),
            "panicked: {}",
            panic.payload_as_str().unwrap_or("no message")
        );
    }));
}
