//! Child processes and folders that end with this process, even when it is killed.
//!
//! Both rest on a pipe whose writing end only this process holds: the kernel closes it however we
//! end, and a small shell reading the other end then cleans up.

use std::{
    fs::{self, File},
    io::{self, PipeWriter, Read, Seek, SeekFrom},
    os::unix::{
        fs::{DirBuilderExt, PermissionsExt},
        process::CommandExt,
    },
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    time::Duration,
};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Error, Result, wait};

/// Becomes the server, leaving a watcher that kills their process group when stdin closes.
/// The server keeps the original stdout open as descriptor 4, which holds back the janitor.
const SUPERVISOR: &str = r#"exec 3<&0 4>&1 </dev/null >&2
{ read -r _ <&3; kill -s KILL 0; } &
exec "$@" 3<&-"#;

/// Removes a folder once every writer of stdin is gone.
const JANITOR: &str = r#"read -r _; command -p rm -rf -- "$1""#;

fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    // Its own group, so that Ctrl-C reaches only us and the shell lives to clean up.
    command
        .args(["-c", script, "trimtab-testkit"])
        .env_clear()
        .process_group(0);
    command
}

/// A private folder for servers to work in.
pub(crate) struct Folder {
    path: PathBuf,
    janitor: Option<(PipeWriter, Child)>,
    lock: Option<File>,
}

impl Folder {
    /// A new folder, removed when this value and the servers started in it are gone.
    pub(crate) fn temporary() -> Result<Self> {
        let create = || -> io::Result<Self> {
            let folder = tempfile::Builder::new()
                .prefix("trimtab-")
                .permissions(fs::Permissions::from_mode(0o700))
                .tempdir()?;
            let (reader, writer) = io::pipe()?;
            let janitor = shell(JANITOR)
                .arg(folder.path())
                .stdin(reader)
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .spawn()?;
            Ok(Self {
                path: folder.keep(),
                janitor: Some((writer, janitor)),
                lock: None,
            })
        };
        create().map_err(Error::io("create a temporary folder"))
    }

    /// A folder that stays, locked against a second user.
    pub(crate) fn lasting(path: &Path) -> Result<Self> {
        let path = std::path::absolute(path).map_err(Error::file("resolve", path))?;
        create_private(&path)?;
        let marker = path.join("lock");
        // Our files have common names, such as `kubeconfig`, and must not replace someone's own.
        if fs::read_dir(&path)
            .map_err(Error::file("read", &path))?
            .next()
            .is_some()
            && !marker.exists()
        {
            return Err(Error::ForeignFolder(path));
        }
        let lock = File::options()
            .append(true)
            .create(true)
            .open(marker)
            .map_err(Error::file("write in", &path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self {
                path,
                janitor: None,
                lock: Some(lock),
            }),
            Err(fs::TryLockError::WouldBlock) => Err(Error::FolderInUse(path)),
            Err(fs::TryLockError::Error(cause)) => Err(Error::file("lock", &path)(cause)),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.janitor.is_some()
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        // Closing is not enough while a child that another thread has just forked shares the file.
        if let Some(lock) = &self.lock {
            let _ = lock.unlock();
        }
        if let Some((writer, mut janitor)) = self.janitor.take() {
            drop(writer);
            let _ = janitor.wait();
        }
    }
}

pub(crate) fn create_private(path: &Path) -> Result<()> {
    let mut builder = fs::DirBuilder::new();
    builder
        .recursive(true)
        .mode(0o700)
        .create(path)
        .map_err(Error::file("create", path))
}

/// A running server, killed when dropped. Drop it before its [`Folder`], which waits for it.
pub(crate) struct Server {
    name: &'static str,
    child: Child,
    log: PathBuf,
}

impl Server {
    pub(crate) fn spawn(
        name: &'static str,
        program: &Path,
        flags: &[String],
        folder: &Folder,
    ) -> Result<Self> {
        let log = folder.path.join(format!("{name}.log"));
        let spawn = || {
            let hold = match &folder.janitor {
                Some((writer, _)) => writer.try_clone()?.into(),
                None => Stdio::null(),
            };
            shell(SUPERVISOR)
                .arg(program)
                .args(flags)
                .current_dir(&folder.path)
                .stdin(Stdio::piped())
                .stdout(hold)
                .stderr(File::create(&log)?)
                .spawn()
        };
        let child = spawn().map_err(Error::file("start", program))?;
        Ok(Self { name, child, log })
    }

    /// Fails with the end of the log if the server has exited.
    pub(crate) fn check_running(&mut self) -> Result<()> {
        match self.child.try_wait() {
            Ok(None) => Ok(()),
            Ok(Some(status)) => Err(self.failure(format!("ended ({status})"))),
            Err(cause) => Err(Error::io(format!("wait for {}", self.name))(cause)),
        }
    }

    pub(crate) fn failure(&self, problem: String) -> Error {
        let log = last_lines(&self.log).unwrap_or_else(|cause| format!("(unreadable: {cause})"));
        Error::Start {
            program: self.name,
            problem,
            log,
        }
    }

    /// Gives the server a moment to write out its data before it is killed.
    pub(crate) async fn stop(mut self) {
        if self.check_running().is_ok()
            && kill_process(Pid::from_child(&self.child), Signal::TERM).is_ok()
        {
            let has_ended = || std::future::ready(self.check_running().is_err());
            let _ = wait::until(Duration::from_secs(5), "the end", has_ended, |ended| *ended).await;
        }
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        // This also closes stdin, which ends the watcher.
        let _ = self.child.wait();
    }
}

fn last_lines(log: &Path) -> io::Result<String> {
    const BYTES: u64 = 64 * 1024;
    const LINES: usize = 15;
    let mut file = File::open(log)?;
    file.seek(SeekFrom::Start(
        file.metadata()?.len().saturating_sub(BYTES),
    ))?;
    let mut bytes = Vec::new();
    file.take(BYTES).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    // A refused flag is reported first, and pages of usage follow.
    let text = text.split("\nUsage:").next().unwrap_or_default();
    let skipped = text.lines().count().saturating_sub(LINES);
    Ok(text.lines().skip(skipped).collect::<Vec<_>>().join("\n"))
}
