//! `kube-app-manager`, a drop-in controller for the Application resource (`app.k8s.io`).
//! `docs/application-controller.md` is its manual.

mod application;
mod crd;
mod dry_run;
mod flags;
mod kinds;
mod ownership;
mod reconcile;
mod start;
mod status;
mod survey;

use std::process::ExitCode;

fn main() -> ExitCode {
    let flags = trimtab::manager::parse_args();
    // Each further thread would bring an allocator arena, and upstream's limit is 30 MiB.
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(2)
        .enable_all()
        .build();
    let outcome = runtime
        .map_err(Into::into)
        .and_then(|runtime| runtime.block_on(start::run(flags)));
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
