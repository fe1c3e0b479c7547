"""What `cmake --install` gives, used from another folder as a new user would. The build is not compiled again."""

import os
import re
import shlex
import subprocess

import pytest
from conftest import ROOT

pytestmark = pytest.mark.slow
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Wconversion", "-Werror"]

# It uses each macro that has code in it, and prints the sum of a tensor that is made on a device.
CPP_PROGRAM = """
#include <ramet/ramet.h>
#include <cstdio>
#include <cstring>
int main(int, char **argv) {
    ramet_runtime_options options = RAMET_RUNTIME_OPTIONS_INIT;
    if (std::strcmp(argv[1], "webgpu") == 0) options.device = RAMET_DEVICE_WEBGPU;
    ramet_runtime *runtime;
    ramet_exec *exec;
    ramet_error err;
    if (ramet_runtime_create(&options, &runtime, &err) || ramet_exec_create(runtime, &exec, &err) ||
        ramet_exec_enter(exec, &err))
        return std::puts(err.message), 1;
    size_t rows = 2;
    ramet_tensor *x = ramet_full(exec, RAMET_F32, RAMET_LIST(rows++, 5), 1.5);
    std::printf("%g %zu\\n", ramet_item(exec, ramet_sum(exec, x, RAMET_ALL_AXES, false)), rows);
    return ramet_exec_leave(exec, &err);
}
"""


def run(*command, env=None, **options):
    """With nothing in the environment that could lead to the build."""
    clean = {name: value for name, value in os.environ.items() if name != "LD_LIBRARY_PATH"} | (env or {})
    done = subprocess.run(command, env=clean, cwd="/", capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    run("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture(scope="module")
def library_folder(prefix):
    return next(prefix.glob("**/libramet.a")).parent


@pytest.fixture(scope="module")
def flags(library_folder):
    """For building against a form of the library through pkg-config, as docs/c.md says."""

    def ask(*arguments):
        found = run(
            "pkg-config", "--cflags", "--libs", *arguments, env={"PKG_CONFIG_PATH": f"{library_folder}/pkgconfig"}
        )
        return shlex.split(found)

    return {
        "ramet": [*ask("ramet"), f"-Wl,-rpath,{library_folder}"],
        "tensor": [*ask("ramet-tensor"), f"-Wl,-rpath,{library_folder}"],
        "static": ["-l:libramet.a", "-Wl,--as-needed", *ask("--static", "ramet")],
    }


@pytest.fixture(scope="module")
def check_example(build, tiny_model):
    """That a program links the form that it should, and prints what the build's own does, which other tests judge."""
    arguments = {"branches": [tiny_model, "A root?", "Why?", "How?"], "batch": [tiny_model, *"abcde"], "curve_fit": []}
    expected = {name: run(build / "examples" / name, *given) for name, given in arguments.items()}

    def check(program, name, form):
        needed = re.findall(r"\[(libramet\w*)\.so\.\d+\]", run("readelf", "--dynamic", program))
        assert needed == {"ramet": ["libramet"], "tensor": ["libramet_tensor"], "static": []}[form]
        assert run(program, *arguments[name]) == expected[name] != ""

    return check


BUILDS = [(name, form) for name in ("branches", "batch", "curve_fit") for form in ("ramet", "static")]
BUILDS.append(("curve_fit", "tensor"))


def test_the_examples_build_through_pkg_config(flags, check_example, tmp_path):
    for name, form in BUILDS:
        run("cc", "-std=c11", *STRICT, ROOT / f"examples/{name}.c", "-o", tmp_path / name, *flags[form], "-lm")
        check_example(tmp_path / name, name, form)


def test_the_examples_build_through_the_cmake_package(prefix, check_example, tmp_path):
    run("cmake", "-GNinja", "-S", ROOT / "tests/install", "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    for name, form in BUILDS:
        check_example(tmp_path / f"{name}_{form}", name, form)


@pytest.mark.parametrize(("language", "standard"), [("c", "c11"), ("c++", "c++11")])
def test_each_header_compiles_alone(prefix, tmp_path, language, standard):
    headers = sorted((prefix / "include").glob("**/*.h"))
    assert len(headers) == len(list((ROOT / "include").glob("**/*.h"))) > 25
    initializers = re.findall(r"#define (RAMET_\w+)_INIT", "".join(header.read_text() for header in headers))
    uses = "".join(f"{name.lower()} a_{name} = {name}_INIT;\n" for name in initializers)
    sources = [tmp_path / f"{number}.c" for number in range(len(headers))]
    for source, header in zip(sources, headers, strict=True):
        source.write_text(f'#include "{header}"\n{uses if header.name == "ramet.h" else "extern int something;"}\n')
    run("cc", "-fsyntax-only", f"-std={standard}", *STRICT, f"-I{prefix}/include", "-x", language, *sources)


@pytest.fixture(scope="module")
def cpp_programs(prefix, flags, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cpp")
    compiled = folder / "program.o"
    run("c++", "-std=c++11", *STRICT, f"-I{prefix}/include", "-xc++", "-", "-c", "-o", compiled, input=CPP_PROGRAM)
    for form in flags:
        run("cc", compiled, "-o", folder / form, *flags[form])
    return [folder / form for form in flags]


def test_a_cpp_program_runs(cpp_programs):
    assert [run(program, "cpu") for program in cpp_programs] == ["15 3\n"] * 3


def test_each_form_finds_the_installed_plug_in(build, prefix, cpp_programs, tiny_model):
    if not (build / "libramet_webgpu.so").exists():
        pytest.skip("the device webgpu is not available here")
    assert [run(program, "webgpu") for program in cpp_programs] == ["15 3\n"] * 3
    assert '"webgpu"' in run(prefix / "bin/ramet", "show", tiny_model, "--device=webgpu", "--json")
    for bundled in prefix.rglob("libwgpu_native.so"):
        assert "Permission is hereby granted" in (bundled.parent / "wgpu-native-licenses/LICENSE.MIT").read_text()


def test_no_run_path_leads_back_to_the_build(build, prefix, library_folder):
    for file in prefix / "bin/ramet", *library_folder.glob("**/*.so"):
        paths = re.findall(r"path: \[(.*)\]", run("readelf", "--dynamic", file))
        assert not [path for path in paths if str(build) in path or ".cache" in path], file


@pytest.fixture(scope="module")
def help_flags(prefix):
    """Each command's flags, as --help gives them."""
    commands = re.findall(r"(?m)^  (\w+)  ", run(prefix / "bin/ramet", "--help"))
    assert len(commands) >= 10
    return {name: re.findall(r"(?m)^  (--[\w-]+)", run(prefix / "bin/ramet", name, "--help")) for name in commands}


def test_the_man_page_has_every_command_and_flag(prefix, help_flags):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", prefix / "share/man/man1/ramet.1"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    assert re.findall(r"(?m)^   ramet (\w+)", done.stdout) == list(help_flags)
    assert set(re.findall(r"(?m)^ {7}(--[\w-]+)", done.stdout)) == set().union(*help_flags.values())


def test_bash_completes_commands_flags_and_choices(prefix, help_flags):
    script = """source "$0"; COMP_WORDS=(ramet "$@"); COMP_CWORD=$#
        $(complete -p ramet | cut -d' ' -f5) ramet "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[@]}" """

    def offers(*words):
        return run("bash", "-c", script, prefix / "share/bash-completion/completions/ramet", *words).split()

    assert offers("s") == ["score", "serve", "show"]
    assert offers("run", "m", "--weights", "q") == ["q8", "q4"]
    assert offers("run", "m", "--session", "") == []  # It then lists files.
    assert {name: offers(name, "--") for name in help_flags} == help_flags


def test_zsh_completes_commands_flags_and_choices(prefix, tmp_path):
    """Types into a real shell, with Tab, and has it print the line that it has then."""
    script = """zmodload zsh/zpty; zpty shell zsh -f -i
        zpty -w shell "fpath=(${(q)1} \\$fpath); autoload compinit; compinit -u -D"
        zpty -w shell 'ramet() { print -r -- "<${(j:,:)@}>" }'
        zpty -w shell $'ramet ru\\tm --max-t\\t5 --device web\\t'
        zpty -r shell seen '*<ru*>*'; print -r -- $seen"""
    seen = run("zsh", "-fc", script, "zsh", prefix / "share/zsh/site-functions", env={"TERM": "vt100"}, timeout=60)
    assert "<run,m,--max-tokens=5,--device,webgpu>" in seen
