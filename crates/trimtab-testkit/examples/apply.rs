//! Checks manifests against a real API server: `apply PATH...` prints each object as stored.

use std::time::Instant;

use trimtab_testkit::{ControlPlane, Result};

#[tokio::main]
async fn main() -> Result<()> {
    let start = Instant::now();
    let plane = ControlPlane::start().await?;
    eprintln!("The control plane was ready in {:.1?}", start.elapsed());
    for path in std::env::args_os().skip(1) {
        for object in plane.apply_path("default", path).await? {
            println!("{object}");
        }
    }
    Ok(())
}
