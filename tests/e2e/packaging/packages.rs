//! What `packaging/pack.py` makes of a binary.

use std::path::Path;

use serde_json::{Value, json};

use super::{BINARY, VERSION, command_in, install_with_npm, pack, packed, python_tool, run};
use crate::support::command::Project;

const X86_64: u32 = 0x0100_0007;
const ARM64: u32 = 0x0100_000c;

fn assert_runs_the_demo(project: &Project, installed: &Path) {
    let printed = run(command_in(project.root(), installed).arg("demo")).exits(0).stdout;
    assert!(printed.contains("4 changes"), "{printed}");
}

/// Returns the head of a macOS binary: its header, an LC_UUID, and an LC_BUILD_VERSION with the oldest macOS.
fn macos_binary(cpu: u32, major: u32, minor: u32) -> Vec<u8> {
    let header = [0xfeed_facf, cpu, 0, 2, 2, 48, 0, 0];
    let commands = [0x1b, 24, 0, 0, 0, 0, 0x32, 24, 1, major << 16 | minor << 8, 15 << 16, 0];
    header.iter().chain(&commands).flat_map(|word| word.to_le_bytes()).collect()
}

fn npm_manifest(project: &Project, package: &str) -> Value {
    let tarball = format!("dist/{package}-{VERSION}.tgz");
    run(command_in(project.root(), "tar").args(["-xzOf", &tarball, "package/package.json"])).exits(0).json()
}

#[test]
fn the_wheel_installs_with_no_index_and_runs_the_demo() {
    let project = Project::new();
    pack(&project, &[BINARY, "--only", "wheel"]).exits(0);
    run(command_in(project.root(), python_tool("python")).args(["-m", "venv", "--without-pip", "venv"])).exits(0);
    let mut pip = command_in(project.root(), python_tool("pip"));
    run(pip.args(["--python", "venv", "install", "--no-index", "--find-links", "dist", "sitemend"])).exits(0);
    assert_runs_the_demo(&project, &project.path("venv/bin/sitemend"));
}

#[test]
fn the_npm_package_installs_with_no_registry_and_runs_the_demo() {
    let project = Project::new();
    assert_runs_the_demo(&project, &install_with_npm(&project, BINARY));
}

#[test]
fn each_package_is_labelled_with_what_its_binary_needs() {
    let project = Project::new();
    project.write("intel", macos_binary(X86_64, 10, 12)).write("arm", macos_binary(ARM64, 11, 0));
    pack(&project, &["intel", "arm"]).exits(0);

    let wheel = |tag| format!("sitemend-{VERSION}-py3-none-{tag}.whl");
    assert_eq!(packed(&project, ".whl"), [wheel("macosx_10_12_x86_64"), wheel("macosx_11_0_arm64")]);
    let archives = ["sitemend-aarch64-apple-darwin.tar.gz", "sitemend-x86_64-apple-darwin.tar.gz"];
    assert_eq!(packed(&project, ".tar.gz"), archives);
    let (launcher, arm) = (npm_manifest(&project, "sitemend"), npm_manifest(&project, "sitemend-darwin-arm64"));
    let dependencies = json!({ "@sitemend/darwin-x64": VERSION, "@sitemend/darwin-arm64": VERSION });
    assert_eq!((&launcher["optionalDependencies"], &launcher["scripts"]), (&dependencies, &Value::Null));
    assert_eq!((&arm["os"], &arm["cpu"]), (&json!(["darwin"]), &json!(["arm64"])));
    let checked = run(command_in(&project.path("dist"), "sha256sum").args(["--check", "SHA256SUMS"])).exits(0);
    assert_eq!(checked.stdout.lines().count(), 7);
}

#[test]
fn a_linux_wheel_asks_for_the_newest_glibc_that_its_binary_uses() {
    let project = Project::new();
    // `statx` came with glibc 2.28. With no start files, the program uses nothing else.
    project.write("main.c", "int statx(); void _start(void) { statx(); }");
    run(command_in(project.root(), "cc").args(["-nostartfiles", "-o", "program", "main.c"])).exits(0);
    pack(&project, &["program", "--only", "wheel"]).exits(0);
    let machine = std::env::consts::ARCH;
    assert_eq!(packed(&project, ".whl"), [format!("sitemend-{VERSION}-py3-none-manylinux_2_28_{machine}.whl")]);
}

#[test]
fn what_would_make_a_wrong_package_is_refused() {
    let project = Project::new();
    let arm = macos_binary(ARM64, 11, 0);
    project.write("script", "#!/bin/sh\n").write("cut", &arm[..40]).write("arm", &arm).write("old/stale.whl", "");
    pack(&project, &["script"]).refuses(&["script is no x86-64 or ARM64 binary", "cargo build"]);
    pack(&project, &["cut"]).refuses(&["cut is no x86-64 or ARM64 binary"]);
    pack(&project, &["missing"]).refuses(&["No such file", "missing"]);
    pack(&project, &["arm", "arm"]).refuses(&["a second binary for aarch64-apple-darwin"]);
    pack(&project, &["/bin/bash"]).refuses(&["needs libtinfo", "statically"]);
    pack(&project, &["arm", "--out", "old"]).refuses(&["old is not empty"]);
    assert!(!project.path("dist").exists());
}
