use std::{
    env,
    io::{BufRead, BufReader},
    net::TcpStream,
    path::PathBuf,
    process::{Command, Stdio},
};

use trimtab_testkit::{ControlPlane, eventually};

const ROLE: &str = "TRIMTAB_TEST_IS_VICTIM";

#[tokio::test]
async fn a_killed_process_leaves_neither_servers_nor_folder() {
    if env::var_os(ROLE).is_some() {
        return be_victim().await;
    }
    let mut victim = Command::new(env::current_exe().unwrap())
        .args([
            "--nocapture",
            "a_killed_process_leaves_neither_servers_nor_folder",
        ])
        .env(ROLE, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(victim.stdout.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let report = lines
        .find_map(|line| Some(line.split_once("https://")?.1.to_owned()))
        .unwrap();
    let (address, folder) = report.split_once(' ').unwrap();
    let remains = || async {
        (
            TcpStream::connect(address).is_ok(),
            PathBuf::from(folder).exists(),
        )
    };
    assert_eq!(remains().await, (true, true));

    victim.kill().unwrap();
    victim.wait().unwrap();
    // The folder is removed only after every server has ended, so it vouches for etcd too.
    eventually("nothing remains", remains, |remains| {
        *remains == (false, false)
    })
    .await;
}

async fn be_victim() {
    // The servers must outlive the thread and the runtime that started them.
    let start = || {
        tokio::runtime::Runtime::new()
            .unwrap()
            .block_on(ControlPlane::shared())
    };
    let plane = std::thread::spawn(start).join().unwrap();
    plane.namespace().await.unwrap();
    println!("{} {}", plane.url(), plane.dir().display());
    std::io::stdin().read_line(&mut String::new()).unwrap();
}
