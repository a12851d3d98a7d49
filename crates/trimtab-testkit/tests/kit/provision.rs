use std::{
    collections::HashMap,
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use parking_lot::Mutex;
use serde_json::json;
use sha2::{Digest, Sha256, Sha512};
use tar::EntryType;
use trimtab_testkit::{Installer, Program};

const ARCH: &str = if cfg!(target_arch = "aarch64") {
    "arm64"
} else {
    "amd64"
};
const OS: &str = if cfg!(target_os = "macos") {
    "darwin"
} else {
    "linux"
};
const ARCHIVE: &str = "/v1.34.10.tar.gz";

/// By path: the length announced and the bytes sent.
type Files = HashMap<String, (usize, Vec<u8>)>;

/// The release servers on loopback, and an empty cache.
struct Mirror {
    url: String,
    files: Arc<Mutex<Files>>,
    asked: Arc<Mutex<Vec<String>>>,
    home: tempfile::TempDir,
}

impl Mirror {
    fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let mirror = Self {
            url,
            files: Arc::default(),
            asked: Arc::default(),
            home: tempfile::tempdir().unwrap(),
        };
        let (files, asked) = (mirror.files.clone(), mirror.asked.clone());
        thread::spawn(move || {
            for mut socket in listener.incoming().flatten() {
                let head: Vec<_> = BufReader::new(&socket)
                    .lines()
                    .map(Result::unwrap)
                    .take_while(|line| !line.is_empty())
                    .collect();
                let path = head[0].split(' ').nth(1).unwrap();
                asked.lock().push(path.to_owned());
                let (code, (length, body)) = files
                    .lock()
                    .get(path)
                    .map_or((404, (0, Vec::new())), |file| (200, file.clone()));
                write!(
                    socket,
                    "HTTP/1.1 {code} -\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n"
                )
                .unwrap();
                socket.write_all(&body).unwrap();
            }
        });
        let names = [
            "controller-tools/envtest/etcd",
            "controller-tools/envtest/kube-apiserver",
            "controller-tools/envtest/kubectl",
        ];
        mirror.release(&names.map(|name| (name, EntryType::Regular)));
        mirror
    }

    fn serve(&self, path: &str, body: impl Into<Vec<u8>>) {
        let body = body.into();
        self.files
            .lock()
            .insert(path.to_owned(), (body.len(), body));
    }

    /// Publishes an archive in which each file holds its own path.
    fn release(&self, entries: &[(&str, EntryType)]) {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            Default::default(),
        ));
        for (name, kind) in entries {
            let mut header = tar::Header::new_old();
            header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
            header.set_entry_type(*kind);
            header.set_size(name.len() as u64);
            header.set_cksum();
            archive.append(&header, name.as_bytes()).unwrap();
        }
        let bytes = archive.into_inner().unwrap().finish().unwrap();
        let mut index = json!({});
        for tag in ["v1.34.9", "v1.34.10", "v1.34.11-beta.0", "v1.35.0"] {
            index["releases"][tag][format!("envtest-{tag}-{OS}-{ARCH}.tar.gz")] = json!({ "hash": hex(&Sha512::digest(&bytes)), "selfLink": format!("{}/{tag}.tar.gz", self.url) });
        }
        self.serve("/index.yaml", serde_saphyr::to_string(&index).unwrap());
        self.serve(ARCHIVE, bytes);
    }

    fn find(
        &self,
        version: &str,
        program: Program,
        more: &[(&str, &Path)],
    ) -> Result<PathBuf, String> {
        let (index, cache) = (
            format!("{}/index.yaml", self.url),
            self.home.path().join("cache"),
        );
        let variables = [
            ("TRIMTAB_ENVTEST_INDEX_URL", Path::new(&index)),
            ("TRIMTAB_KUBERNETES_RELEASE_URL", Path::new(&self.url)),
            ("TRIMTAB_CACHE_DIR", &cache),
        ];
        let installer = Installer::with_variables(version, variables.iter().chain(more).copied());
        installer.find(program).map_err(|error| error.to_string())
    }

    fn etcd(&self) -> Result<PathBuf, String> {
        self.find("1.34", Program::Etcd, &[])
    }

    fn cached(&self) -> Vec<String> {
        let folder = self
            .home
            .path()
            .join(format!("cache/kubernetes-1.34-{OS}-{ARCH}"));
        let mut names: Vec<_> = fs::read_dir(folder)
            .unwrap()
            .map(|entry| entry.unwrap().file_name().into_string().unwrap())
            .collect();
        names.sort();
        names
    }
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

#[test]
fn parallel_installs_download_the_newest_stable_patch_once() {
    let mirror = Mirror::new();
    thread::scope(|scope| {
        for program in [
            Program::Etcd,
            Program::ApiServer,
            Program::Kubectl,
            Program::Etcd,
        ] {
            let mirror = &mirror;
            scope.spawn(move || {
                let path = mirror.find("v1.34", program, &[]).unwrap();
                assert!(fs::read_to_string(&path).unwrap().ends_with(program.name()));
                assert_eq!(
                    fs::metadata(path).unwrap().permissions().mode() & 0o7722,
                    0o700
                );
            });
        }
    });
    assert_eq!(*mirror.asked.lock(), ["/index.yaml", ARCHIVE]);
}

#[test]
fn a_wrong_checksum_or_a_cut_download_installs_nothing() {
    let mirror = Mirror::new();
    let (length, whole) = mirror.files.lock()[ARCHIVE].clone();
    mirror.serve(ARCHIVE, [&whole[..], b"\0"].concat());
    assert!(mirror.etcd().unwrap_err().contains("checksum"));
    assert_eq!(mirror.cached(), ["lock"]);

    mirror
        .files
        .lock()
        .insert(ARCHIVE.to_owned(), (length, whole[..length / 2].to_vec()));
    assert!(mirror.etcd().unwrap_err().contains("tar.gz failed"));
    assert_eq!(mirror.cached(), ["lock"]);

    mirror.serve(ARCHIVE, whole);
    assert!(mirror.etcd().unwrap().is_file());
}

#[test]
fn an_archive_cannot_place_links_or_files_of_its_own() {
    let mirror = Mirror::new();
    mirror.release(&[
        ("../../../etcd", EntryType::Regular),
        ("../other", EntryType::Regular),
        ("kubectl", EntryType::Symlink),
    ]);
    mirror.etcd().unwrap();
    assert_eq!(mirror.cached(), ["etcd", "lock"]);
    assert!(!mirror.home.path().join("etcd").exists());
    assert!(
        mirror
            .find("1.34", Program::Kubectl, &[])
            .unwrap_err()
            .contains("lacks it")
    );
}

#[test]
fn an_unknown_version_names_those_on_offer() {
    let mirror = Mirror::new();
    let error = mirror.find("1.34.1", Program::Etcd, &[]).unwrap_err();
    assert!(error.contains("[v1.34.9, v1.34.10, v1.35.0]"), "{error}");
    assert!(
        mirror
            .find("../1.34", Program::Etcd, &[])
            .unwrap_err()
            .contains("not a version")
    );
}

#[cfg(target_os = "linux")]
#[test]
fn the_controller_manager_is_fetched_apart_and_verified() {
    let mirror = Mirror::new();
    let path = format!("/v1.34.10/bin/linux/{ARCH}/kube-controller-manager");
    let find = || {
        mirror.find(
            "1.34",
            Program::ControllerManager,
            &[("KUBEBUILDER_ASSETS", mirror.home.path())],
        )
    };
    mirror.serve(
        &format!("{path}.sha256"),
        hex(&Sha256::digest("right")) + "\n",
    );
    mirror.serve(&path, "wrong");
    assert!(find().unwrap_err().contains("checksum"));
    mirror.serve(&path, "right");
    assert_eq!(fs::read_to_string(find().unwrap()).unwrap(), "right");
}

#[test]
fn variables_come_first_and_a_wrong_one_is_an_error() {
    let mirror = Mirror::new();
    let (folder, own) = (mirror.home.path(), mirror.home.path().join("own"));
    let find = |variables: &[(&str, &Path)]| mirror.find("1.34", Program::ApiServer, variables);
    let both = [
        ("KUBEBUILDER_ASSETS", folder),
        ("TEST_ASSET_KUBE_APISERVER", &own),
    ];
    assert!(
        find(&both[..1])
            .unwrap_err()
            .contains("KUBEBUILDER_ASSETS leads to")
    );
    fs::write(folder.join("kube-apiserver"), "").unwrap();
    assert_eq!(find(&both[..1]).unwrap(), folder.join("kube-apiserver"));
    assert!(
        find(&both)
            .unwrap_err()
            .contains("TEST_ASSET_KUBE_APISERVER leads to")
    );
    fs::write(&own, "").unwrap();
    assert_eq!(find(&both).unwrap(), own);
    assert!(mirror.asked.lock().is_empty());
}

#[test]
fn conda_comes_before_a_download_which_follows_if_it_fails() {
    let mirror = Mirror::new();
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/conda");
    let find = |version| {
        fs::read_to_string(
            mirror
                .find(version, Program::Etcd, &[("PATH", &tools)])
                .unwrap(),
        )
        .unwrap()
    };
    assert_eq!(
        find("1.34"),
        "kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd\n"
    );
    assert_eq!(
        mirror.cached(),
        [
            "etcd",
            "kube-apiserver",
            "kube-controller-manager",
            "kubectl",
            "lock"
        ]
    );
    assert!(mirror.asked.lock().is_empty());

    assert_eq!(find("1.34.10"), "controller-tools/envtest/etcd");
    let error = mirror
        .find("1.2", Program::Etcd, &[("PATH", &tools)])
        .unwrap_err();
    assert!(
        error.contains("no such package") && error.contains("no Kubernetes 1.2"),
        "{error}"
    );
}
