//! Flags and their values, spelled as Go programs take them.

use std::{
    env,
    ffi::OsString,
    net::{Ipv6Addr, SocketAddr, ToSocketAddrs},
    path::PathBuf,
    time::Duration,
};

use clap::{Arg, ArgAction, Command, Parser, builder::BoolishValueParser};
use jiff::SignedDuration;

use crate::{Error, Result};

/// Parses the program's arguments as [`Parser::parse`] does, but also takes a long flag with one
/// dash, as Go programs do.
pub fn parse_args<P: Parser>() -> P {
    P::parse_from(with_two_dashes(&P::command(), env::args_os()))
}

pub(super) fn with_two_dashes(
    command: &Command,
    arguments: impl IntoIterator<Item = OsString>,
) -> Vec<OsString> {
    let names = |arg: &Arg| {
        let all = arg
            .get_all_aliases()
            .into_iter()
            .flatten()
            .chain(arg.get_long());
        all.map(|name| format!("-{name}")).collect::<Vec<_>>()
    };
    let known: Vec<_> = command
        .get_arguments()
        .flat_map(names)
        .chain(["-help".into()])
        .collect();
    let mut flags_ended = false;
    let respell = |argument: OsString| {
        flags_ended |= argument == "--";
        match argument.to_str() {
            Some(text)
                if !flags_ended && known.iter().any(|it| text.split('=').next() == Some(it)) =>
            {
                format!("-{text}").into()
            }
            _ => argument,
        }
    };
    arguments.into_iter().map(respell).collect()
}

/// Reads an address as Go programs take it: `:8080` for every interface, `HOST:PORT`, or `0` or
/// nothing for no server.
pub fn bind_address(text: &str) -> Result<Option<SocketAddr>> {
    let refuse = |why: String| {
        Error::setup(format!(
            "cannot listen on {text:?}: {why}; write :PORT, HOST:PORT, or 0 for no server"
        ))
    };
    if matches!(text, "" | "0") {
        return Ok(None);
    }
    if let Some(port) = text.strip_prefix(':') {
        let port = port
            .parse::<u16>()
            .map_err(|_| refuse("not a port number".into()))?;
        return Ok(Some((Ipv6Addr::UNSPECIFIED, port).into()));
    }
    let found = text
        .to_socket_addrs()
        .map_err(|error| refuse(error.to_string()))?;
    let first = found.min_by_key(SocketAddr::is_ipv6);
    first
        .map(Some)
        .ok_or_else(|| refuse("the host has no address".into()))
}

/// Go's boolean flags, for a parser of your own.
pub trait Switch {
    /// Takes `--name` and `--name=false`. Write `#[arg(long, switch())]` on a `bool` or an
    /// `Option<bool>`.
    #[must_use]
    fn switch(self) -> Self;
}

impl Switch for Arg {
    fn switch(self) -> Self {
        let is_plain = matches!(self.get_action(), ArgAction::SetTrue);
        let flag = match is_plain && self.get_default_values().is_empty() {
            true => self.default_value("false").hide_default_value(true),
            false => self,
        };
        flag.action(ArgAction::Set)
            .num_args(0..=1)
            .require_equals(true)
            .default_missing_value("true")
            .value_name("BOOL")
            .value_parser(BoolishValueParser::new())
            .hide_possible_values(true)
    }
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let signed = if text == "0" {
        Ok(SignedDuration::ZERO)
    } else {
        text.parse()
    };
    let unsigned = signed.ok().and_then(|signed| signed.try_into().ok());
    unsigned.ok_or("write a duration such as 500ms, 15s or 1m30s")
}

/// clap's own parser refuses an empty path, which for Go programs means none.
pub(super) fn any_path(text: &str) -> Result<PathBuf, std::convert::Infallible> {
    Ok(text.into())
}
